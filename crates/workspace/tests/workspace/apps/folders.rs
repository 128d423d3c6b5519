use switchboard_workspace::apps::load;

use super::*;

async fn refusal(files: &[(&str, &[u8])]) -> String {
    load(folder_with(files).path()).await.err().expect("a refusal").to_string()
}

#[tokio::test]
async fn dispatch_comes_first_and_knows_the_apps_by_their_descriptions() {
    let folder = folder_with(&[
        ("apps/billing/app.toml", "description = \"\"\"Invoices\nand refunds\"\"\""),
        ("apps/wiki/AGENTS.md", "Be brief."),
        ("apps/.git/config", ""),
        ("apps/README.md", ""),
    ]);
    let apps = load(folder.path()).await.unwrap();
    assert_eq!(apps.iter().map(|app| app.id()).collect::<Vec<_>>(), ["dispatch", "billing", "wiki"]);
    assert!(apps[0].instructions().contains("\n- billing: Invoices and refunds\n- wiki: wiki\n"));
    let agents = &apps[0].action("call-agent").unwrap().input_schema()["properties"]["agent"]["enum"];
    assert_eq!(*agents, json!(["billing", "wiki"]));

    let listed = Loaded::from(folder.path()).await.call("dispatch", "list-workspace-apps", json!({})).await.unwrap();
    assert_eq!(listed["apps"][1]["id"], "wiki");
}

#[tokio::test]
async fn an_empty_folder_is_a_workspace_with_nothing_to_delegate_to() {
    let apps = load(TempDir::new().unwrap().path()).await.unwrap();
    assert_eq!((apps.len(), apps[0].name()), (1, "Dispatch"));
    assert!(apps[0].action("call-agent").is_err());
}

#[tokio::test]
async fn files_saved_on_windows_read_as_clean_ones() {
    let folder = folder_with(&[
        ("apps/wiki/app.toml", "\u{feff}name = 'Wiki ' \r\ndescription = \"Pages\"\r\n\r\n"),
        ("apps/wiki/AGENTS.md", "\u{feff}One\r\nTwo\r\n"),
    ]);
    let wiki = &load(folder.path()).await.unwrap()[1];
    assert_eq!((wiki.name(), wiki.description(), wiki.instructions()), ("Wiki", "Pages", "One\nTwo"));
}

#[tokio::test]
async fn a_broken_folder_is_refused_with_its_file_and_line() {
    for (path, content, expected) in [
        ("apps/a/app.toml", &b"name = 'A'\r\n\r\ndescription = oops"[..], "apps/a/app.toml:3: "),
        ("apps/a/app.toml", b"name = 'A'\ndescripton = 'x'", "app.toml:2: unknown field `descripton`"),
        ("apps/a/app.toml", b"\nsql = 'mysql://root:hunter2@db'", "app.toml:2: the database URL is not valid"),
        ("apps/a/AGENTS.md", b"\xff\xfeH\0i\0", "AGENTS.md: it is not UTF-8"),
        ("apps/My App/AGENTS.md", b"", "\"My App\" cannot be an app's id"),
        ("apps/assets/AGENTS.md", b"", "the server itself uses /assets"),
    ] {
        let error = refusal(&[(path, content)]).await;
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn the_sample_company_has_signups_on_every_day_of_last_week() {
    let company = Loaded::from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/company")).await;
    let instructions = company.engine.app("analytics").unwrap().instructions().to_owned();
    assert!(instructions.contains("signups(id INTEGER, day TEXT, plan TEXT"), "{instructions}");
    let sql =
        "SELECT day, COUNT(*) AS n FROM signups WHERE day >= date('now', '-7 days') AND day < date('now') GROUP BY 1";
    let result = company.query(sql).await.unwrap();
    assert_eq!(result["rows"].as_array().unwrap().len(), 7);
    assert_eq!(result["chart"], json!({"kind": "line", "x": "day", "y": ["n"]}));
    let kinds =
        company.query("SELECT COUNT(DISTINCT plan), COUNT(DISTINCT source), MAX(day) = date('now') FROM signups");
    assert_eq!(kinds.await.unwrap()["rows"], json!([[3, 4, 1]]));
}
