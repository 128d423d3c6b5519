//! Puts the console, and the kit of TypeScript adapter and templates, into the binary.
//!
//! A debug build in a working copy embeds nothing: it reads `web/console/dist` and `web/kit/dist` when it needs them, so
//! neither side's changes rebuild the other. Any other build bundles both with Node, unless `SWITCHBOARD_CONSOLE_DIST`
//! or `SWITCHBOARD_KIT_DIST` names a bundle that is already built.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

/// Each package of `web/`, and what it is built from.
const BUNDLES: [(&str, &[&str]); 2] = [
    ("console", &["client/src", "console/src", "console/index.html", "console/vite.config.ts"]),
    (
        "kit",
        &[
            "client/src",
            "kit/src",
            "kit/starter",
            "kit/build.js",
            // Not the inbox's `dist`, which every build of `web/` writes anew.
            "../examples/company/apps/analytics",
            "../examples/company/apps/dispatch",
            "../examples/company/apps/mail/AGENTS.md",
            "../examples/company/apps/mail/actions",
            "../examples/company/apps/mail/app.toml",
            "../examples/company/apps/mail/mailbox.ts",
            "../examples/company/apps/mail/ui",
        ],
    ),
];

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    BUNDLES
        .into_iter()
        .try_for_each(write_bundle)
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn write_bundle((package, sources): (&str, &[&str])) -> Result<()> {
    let prebuilt = format!("SWITCHBOARD_{}_DIST", package.to_uppercase());
    println!("cargo::rerun-if-env-changed={prebuilt}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let top = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    // Cargo leaves this file in the checkouts that it makes for `cargo install --git` and for git dependencies.
    let is_working_copy = !top.join(".cargo-ok").exists();

    let bundle = if let Some(dist) = env::var_os(prebuilt) {
        println!("cargo::rerun-if-changed={}", top.join(&dist).display());
        embedded(&top.join(dist))?
    } else if is_working_copy && env::var("PROFILE")? == "debug" {
        format!(r#"Bundle::Folder(concat!(env!("CARGO_MANIFEST_DIR"), "/../../web/{package}/dist"))"#)
    } else {
        build(&top.join("web"), package, sources, &out.join(package))?;
        embedded(&out.join(package))?
    };
    Ok(fs::write(out.join(format!("{package}.rs")), bundle)?)
}

fn build(web: &Path, package: &str, sources: &[&str], dist: &Path) -> Result<()> {
    for source in sources.iter().chain(&["package-lock.json"]) {
        println!("cargo::rerun-if-changed={}", web.join(source).display());
    }
    let modified = |file| fs::metadata(web.join(file)).and_then(|file| file.modified()).ok();
    if modified("node_modules/.package-lock.json") < modified("package-lock.json") {
        npm(web, &["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
    }
    npm(web, &["run", "build", "--workspace", package, "--", "--emptyOutDir", "--outDir", &dist.to_string_lossy()])
}

fn npm(folder: &Path, arguments: &[&str]) -> Result<()> {
    let needs = "Building Switchboard needs Node.js 20.19 or later, with npm (https://nodejs.org)";
    match Command::new("npm").args(arguments).current_dir(folder).stdout(std::io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(_) => Err(format!("`npm {}` failed; its output is above. {needs}.", arguments.join(" ")).into()),
        Err(error) => Err(format!("{needs}, and npm did not start: {error}").into()),
    }
}

fn embedded(dist: &Path) -> Result<String> {
    let (mut folders, mut entries) = (vec![dist.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).map_err(|error| format!("{}: {error}", folder.display()))? {
            match entry?.path() {
                path if path.is_dir() => folders.push(path),
                path => entries.push(format!("({:?}, include_bytes!({path:?}))", path.strip_prefix(dist)?)),
            }
        }
    }
    entries.sort();
    Ok(format!("Bundle::Embedded(&[{}])", entries.join(", ")))
}
