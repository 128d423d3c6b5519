//! How an app's own process is started: an MCP server's `command`, or the adapter for its TypeScript actions.

use std::{
    borrow::Cow,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};
use switchboard_engine::{Result, new_id};
use switchboard_protocols::mcp::client::Launcher;
use tokio::process::Command;

use super::{folder::Folder, keys, source::Surroundings};
use crate::vault::placeholders;

/// All that a process inherits of the server's environment.
const INHERITED: &str = "PATH HOME USER LANG LC_ALL TZ TMPDIR SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS \
                         HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";
/// The files whose change restarts a process under `--dev`.
const SOURCE_EXTENSIONS: [&str; 6] = ["ts", "mts", "js", "mjs", "cjs", "py"];

/// A relative path, and its content.
pub type File = (String, Cow<'static, [u8]>);

/// Reads the files of the program that serves TypeScript actions. It starts at `serve.mjs`.
pub type Adapter = fn() -> Result<Vec<File>>;

pub(super) struct AppProcess {
    folder: Folder,
    around: Arc<Surroundings>,
    /// The keys in `secrets` and in `env`.
    named: Vec<String>,
}

impl AppProcess {
    pub(super) fn new(folder: &Folder, around: &Arc<Surroundings>) -> Self {
        let in_env = folder.manifest.env.values().flat_map(|value| placeholders::names_in(value)).map(String::from);
        let named = in_env.chain(folder.manifest.secrets.iter().cloned()).collect();
        Self { folder: folder.clone(), around: Arc::clone(around), named }
    }

    fn program(&self) -> Result<Command> {
        let Some([program, arguments @ ..]) = self.folder.manifest.command.as_deref() else {
            let mut node = Command::new("node");
            node.arg(unpack(self.around.adapter, &self.around.data_dir)?.join("serve.mjs"));
            return Ok(node);
        };
        let mut command =
            Command::new(if program.contains('/') { self.folder.path.join(program) } else { program.into() });
        command.args(arguments);
        Ok(command)
    }
}

#[async_trait]
impl Launcher for AppProcess {
    async fn command(&self) -> Result<Command> {
        let Folder { id, path, manifest, .. } = &self.folder;
        let (released, data_dir) =
            (self.around.keys.release(id, &self.named).await?, self.around.data_dir.join("apps").join(id));
        fs::create_dir_all(&data_dir)?;
        let mut command = self.program()?;
        command.current_dir(path).env_clear().env("APP_DATA_DIR", data_dir);
        command.envs(INHERITED.split_whitespace().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs(released.iter().map(|(name, value)| (name, value.expose_secret())));
        for (name, value) in &manifest.env {
            command.env(name, keys::fill(value, &released)?);
        }
        Ok(command)
    }

    async fn version(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        self.around.keys.version(&self.folder.id, &self.named).await?.hash(&mut hasher);
        if self.around.is_dev {
            hash_sources(&self.folder.path, &mut hasher);
        }
        Ok(hasher.finish())
    }
}

fn hash_sources(folder: &Path, hasher: &mut DefaultHasher) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name());
        let is_foreign =
            name.as_encoded_bytes().starts_with(b".") || ["node_modules", "dist", "venv"].iter().any(|it| name == *it);
        if is_foreign {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            hash_sources(&path, hasher);
        } else if SOURCE_EXTENSIONS.iter().any(|it| path.extension() == Some(it.as_ref())) {
            (fs::metadata(&path).and_then(|file| Ok((file.modified()?, file.len()))).ok(), path).hash(hasher);
        }
    }
}

/// Writes the adapter where Node can read it. The folder is named by its content, and appears whole.
fn unpack(adapter: Adapter, data_dir: &Path) -> Result<PathBuf> {
    let files = adapter()?;
    let digest = files.iter().fold(Sha256::new(), |digest, (_, content)| digest.chain_update(content)).finalize();
    let folder = data_dir.join("adapter").join(hex::encode(&digest[..8]));
    if !folder.exists() {
        let draft = folder.with_extension(new_id());
        fs::create_dir_all(&draft)?;
        files.iter().try_for_each(|(name, content)| fs::write(draft.join(name), content))?;
        // Another app may have got there first.
        fs::rename(&draft, &folder).or_else(|_| fs::remove_dir_all(&draft))?;
    }
    Ok(folder)
}
