//! Puts the console into the binary.
//!
//! A debug build in a working copy embeds nothing: it reads `web/console/dist` on each request, so neither side's
//! changes rebuild the other. Any other build bundles the console with Node, unless `SWITCHBOARD_CONSOLE_DIST` names a
//! bundle that is already built.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

const PREBUILT: &str = "SWITCHBOARD_CONSOLE_DIST";

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    write_bundle().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn write_bundle() -> Result<()> {
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let top = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    // Cargo leaves this file in the checkouts that it makes for `cargo install --git` and for git dependencies.
    let is_working_copy = !top.join(".cargo-ok").exists();

    let bundle = if let Some(dist) = env::var_os(PREBUILT) {
        println!("cargo::rerun-if-changed={}", top.join(&dist).display());
        embedded(&top.join(dist))?
    } else if is_working_copy && env::var("PROFILE")? == "debug" {
        r#"Bundle::Folder(concat!(env!("CARGO_MANIFEST_DIR"), "/../../web/console/dist"))"#.into()
    } else {
        build(&top.join("web"), &out.join("dist"))?;
        embedded(&out.join("dist"))?
    };
    Ok(fs::write(out.join("bundle.rs"), bundle)?)
}

fn build(web: &Path, dist: &Path) -> Result<()> {
    for source in ["package-lock.json", "client/src", "console/src", "console/index.html", "console/vite.config.ts"] {
        println!("cargo::rerun-if-changed={}", web.join(source).display());
    }
    let modified = |file| fs::metadata(web.join(file)).and_then(|file| file.modified()).ok();
    if modified("node_modules/.package-lock.json") < modified("package-lock.json") {
        npm(web, &["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
    }
    npm(web, &["run", "build", "--workspace=console", "--", "--emptyOutDir", "--outDir", &dist.to_string_lossy()])
}

fn npm(folder: &Path, arguments: &[&str]) -> Result<()> {
    let needs = "Building Switchboard's console needs Node.js 20.19 or later, with npm (https://nodejs.org)";
    match Command::new("npm").args(arguments).current_dir(folder).stdout(std::io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(_) => Err(format!("`npm {}` failed; its output is above. {needs}.", arguments.join(" ")).into()),
        Err(error) => Err(format!("{needs}, and npm did not start: {error}").into()),
    }
}

fn embedded(dist: &Path) -> Result<String> {
    let assets = fs::read_dir(dist.join("assets")).map_err(|error| format!("{}: {error}", dist.display()))?;
    let mut names = vec!["index.html".to_owned()];
    for asset in assets {
        names.push(format!("assets/{}", asset?.file_name().display()));
    }
    names.sort();
    let entries: Vec<_> =
        names.iter().map(|name| format!("({name:?}, include_bytes!({:?}))", dist.join(name))).collect();
    Ok(format!("Bundle::Embedded(&[{}])", entries.join(", ")))
}
