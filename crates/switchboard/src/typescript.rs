//! TypeScript declarations from JSON Schemas. What TypeScript cannot say, such as a range, is left out.

use std::fmt::Write;

use serde_json::Value;
use switchboard_engine::App;

/// The file that types the npm package's hooks with an app's actions.
pub(crate) fn registry(app: &App) -> String {
    let (mut entries, mut definitions) = (String::new(), String::new());
    for (index, action) in app.actions().enumerate() {
        let mut render = |schema, side| {
            let scope = Scope { root: schema, prefix: &format!("{side}{index}") };
            definitions += &scope.definitions();
            scope.render(schema, 3)
        };
        let (input, output) = (render(action.input_schema(), "Input"), render(action.output_schema(), "Output"));
        let (about, name, is_read) = (comment(action.description(), 2), Value::from(action.name()), action.is_read());
        let _ = write!(
            entries,
            "{about}    {name}: {{\n      input: {input};\n      output: {output};\n      readOnly: {is_read};\n    }};\n"
        );
    }
    format!(
        "// Written by `switchboard types`. Run it again when the actions change.\n\
         import \"switchboard-agent/client\";\n\n{definitions}\
         declare module \"switchboard-agent/client\" {{\n  interface ActionRegistry {{\n{entries}  }}\n}}\n"
    )
}

/// A schema, and the prefix that keeps the names of its definitions apart from those of others.
struct Scope<'a> {
    root: &'a Value,
    prefix: &'a str,
}

impl Scope<'_> {
    /// Everything that a `$ref` can name here, as the reference and the schema.
    fn referable(&self) -> impl Iterator<Item = (String, &Value)> {
        let under = |keyword: &'static str| {
            let entries = self.root[keyword].as_object().into_iter().flatten();
            entries.map(move |(name, schema)| (format!("#/{keyword}/{name}"), schema))
        };
        let is_recursive = self.root.to_string().contains(r##""$ref":"#""##);
        is_recursive.then(|| ("#".into(), self.root)).into_iter().chain(under("$defs")).chain(under("definitions"))
    }

    fn name(&self, reference: &str) -> String {
        let name = reference.splitn(3, '/').nth(2).unwrap_or_default();
        self.prefix.to_owned() + &name.replace(|it: char| !it.is_ascii_alphanumeric(), "_")
    }

    fn definitions(&self) -> String {
        let define = |(reference, schema): (String, &Value)| {
            format!("{}export type {} = {};\n\n", about(schema, 0), self.name(&reference), self.render(schema, 0))
        };
        self.referable().map(define).collect()
    }

    /// Every keyword constrains the value, so the type is the intersection of what each allows.
    fn render(&self, schema: &Value, depth: usize) -> String {
        if schema == false {
            return "never".into();
        }
        let each = |keyword: &str| -> Vec<String> { list(&schema[keyword]).map(|it| self.render(it, depth)).collect() };
        let own = match (schema.get("const"), &schema["enum"], &schema["type"]) {
            (Some(value), ..) => vec![literal(value)],
            (_, Value::Array(values), _) => values.iter().map(literal).collect(),
            (.., Value::Array(kinds)) => kinds.iter().map(|kind| self.of_kind(kind, schema, depth)).collect(),
            (.., Value::Null) if schema.get("properties").is_some() => vec![self.object(schema, depth)],
            (.., Value::Null) => Vec::new(),
            (.., kind) => vec![self.of_kind(kind, schema, depth)],
        };
        let reference = schema["$ref"].as_str().filter(|wanted| self.referable().any(|(known, _)| known == *wanted));
        let mut unions = vec![own, each("oneOf"), each("anyOf"), Vec::from_iter(reference.map(|it| self.name(it)))];
        unions.extend(each("allOf").into_iter().map(|part| vec![part]));
        unions.retain(|union| !union.is_empty() && union != &["unknown"]);
        // Beside other parts, a bare "object" adds nothing.
        if unions.len() > 1 && unions[0] == [ANY_OBJECT] {
            unions.remove(0);
        }
        match &unions[..] {
            [] => "unknown".into(),
            [only] => only.join(" | "),
            all => all.iter().map(|union| grouped(union.join(" | "))).collect::<Vec<_>>().join(" & "),
        }
    }

    fn of_kind(&self, kind: &Value, schema: &Value, depth: usize) -> String {
        match kind.as_str().unwrap_or_default() {
            plain @ ("string" | "number" | "boolean" | "null") => plain.into(),
            "integer" => "number".into(),
            "object" => self.object(schema, depth),
            "array" => match schema["prefixItems"].as_array().or(schema["items"].as_array()) {
                Some(items) => {
                    format!("[{}]", items.iter().map(|it| self.render(it, depth)).collect::<Vec<_>>().join(", "))
                }
                None => format!("{}[]", grouped(self.render(&schema["items"], depth))),
            },
            _ => "unknown".into(),
        }
    }

    fn object(&self, schema: &Value, depth: usize) -> String {
        let others = &schema["additionalProperties"];
        let Some(properties) = schema["properties"].as_object().filter(|properties| !properties.is_empty()) else {
            return format!("{{ [key: string]: {} }}", self.render(others, depth));
        };
        let indent = "  ".repeat(depth);
        let mut fields = String::new();
        for (name, property) in properties {
            let optional = if list(&schema["required"]).any(|it| it == name) { "" } else { "?" };
            let is_plain = !name.is_empty() && name.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
            let name = if is_plain { name.clone() } else { Value::from(name.as_str()).to_string() };
            let (about, kind) = (about(property, depth + 1), self.render(property, depth + 1));
            let _ = writeln!(fields, "{about}{indent}  {name}{optional}: {kind};");
        }
        if others.is_object() || others == true {
            let _ = writeln!(fields, "{indent}  [key: string]: unknown;");
        }
        format!("{{\n{fields}{indent}}}")
    }
}

const ANY_OBJECT: &str = "{ [key: string]: unknown }";

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// JSON is also TypeScript's syntax for a literal type.
fn literal(value: &Value) -> String {
    value.to_string()
}

fn grouped(kind: String) -> String {
    if kind.contains(['|', '&']) { format!("({kind})") } else { kind }
}

fn about(schema: &Value, depth: usize) -> String {
    comment(schema["description"].as_str().unwrap_or_default(), depth)
}

/// A description may come from a remote app, and must not be able to end its comment.
fn comment(text: &str, depth: usize) -> String {
    match text.split_whitespace().collect::<Vec<_>>().join(" ").replace("*/", "*\\/") {
        empty if empty.is_empty() => empty,
        text => format!("{}/** {text} */\n", "  ".repeat(depth)),
    }
}

#[cfg(test)]
mod tests {
    use schemars::generate::SchemaSettings;
    use serde_json::json;
    use switchboard_engine::{ThreadPage, ThreadView};
    use switchboard_workspace::{
        drop_in::TabEvent,
        resources::{ListedResource, ResourceFile},
    };

    use super::*;

    fn typescript(schema: Value) -> String {
        let scope = Scope { root: &schema, prefix: "T" };
        (scope.definitions() + &scope.render(&schema, 0)).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn schemas_become_types() {
        for (schema, expected) in [
            (json!(true), "unknown"),
            (json!({"type": ["integer", "null"]}), "number | null"),
            (json!({"type": "array", "items": {"enum": ["a\"", 1]}}), r#"("a\"" | 1)[]"#),
            (json!({"type": "array", "prefixItems": [{"type": "string"}, {}]}), "[string, unknown]"),
            (json!({"type": "object", "additionalProperties": {"type": "boolean"}}), "{ [key: string]: boolean }"),
            (json!({"properties": {"a-b": {}, "c": false}, "required": ["c"]}), r#"{ "a-b"?: unknown; c: never; }"#),
            (json!({"properties": {"a": {"description": "*/ x\n"}}}), r"{ /** *\/ x */ a?: unknown; }"),
            (json!({"type": "array", "items": {"$ref": "#"}}), "export type T = T[]; T[]"),
            (json!({"$ref": "#/$defs/a.b", "$defs": {"a.b": {"const": 1}}}), "export type Ta_b = 1; Ta_b"),
            (json!({"$ref": "https://example.com/schema"}), "unknown"),
        ] {
            assert_eq!(typescript(schema), expected);
        }
    }

    #[test]
    fn wire_types_match_the_rust_types() {
        let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
        generator.subschema_for::<ThreadPage>();
        generator.subschema_for::<ThreadView>();
        generator.subschema_for::<TabEvent>();
        generator.subschema_for::<ListedResource>();
        generator.subschema_for::<ResourceFile>();
        let root = json!({"$defs": generator.take_definitions(true)});
        let definitions = Scope { root: &root, prefix: "" }.definitions();
        let expected = format!("// Generated from the Rust types by `{UPDATE}`.\n\n{}\n", definitions.trim_end());

        const UPDATE: &str = "UPDATE_TYPES=1 cargo test --workspace wire_types";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../web/client/src/server/wire.ts");
        if std::env::var_os("UPDATE_TYPES").is_some() {
            std::fs::write(path, &expected).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == expected, "wire.ts is out of date: run `{UPDATE}`");
    }
}
