use switchboard::{Action, App, NoInput, Settings};
use switchboard_testkit::client::{Answer, http};
use switchboard_workspace::apps::Lineup;

use super::*;

#[tokio::test]
async fn dispatch_knows_the_apps_by_their_descriptions_however_their_files_were_saved() {
    let model = router("wiki", |_| Reply::text("From the wiki")).await;
    let server = workspace(&[
        ("apps/billing/app.toml", "description = \"\"\"Invoices\nand refunds\"\"\""),
        ("apps/wiki/app.toml", "\u{feff}name = 'Wiki ' \r\n\r\n"),
        ("apps/wiki/AGENTS.md", "\u{feff}One\r\nTwo\r\n"),
        ("apps/.git/config", ""),
        ("apps/README.md", ""),
    ]);
    let (_server, owner) = start(server.with_env(model.env())).await;
    assert!(owner.say("Hello").await.finished().await.text().contains("From the wiki"));
    let requests = model.requests();
    assert!(requests[0].mentions("\n- billing: Invoices and refunds\n- wiki: Wiki\n"));
    assert!(requests[1].system.starts_with("One\nTwo\n"), "{}", requests[1].system);
}

#[tokio::test]
async fn a_broken_folder_stops_the_start_and_is_named_with_its_line() {
    for (path, content, expected) in [
        ("apps/a/app.toml", &b"name = 'A'\r\n\r\ndescription = oops"[..], "apps/a/app.toml:3: "),
        ("apps/a/app.toml", b"name = 'A'\ndescripton = 'x'", "app.toml:2: unknown field `descripton`"),
        ("apps/a/app.toml", b"\nsql = 'mysql://root:hunter2@db'", "app.toml:2: the database URL is not valid"),
        ("apps/a/app.toml", b"command = ['a']\n\nopenapi = 'b'", "app.toml:3: `openapi` cannot go with `command`"),
        ("apps/a/app.toml", b"mcp = 'crm.example.test'", "app.toml:1: it must be a whole address"),
        ("apps/a/app.toml", b"ui = '.'", "`ui` must name the folder of a built front end"),
        ("apps/a/AGENTS.md", b"\xff\xfeH\0i\0", "AGENTS.md: it is not UTF-8"),
        ("apps/My App/AGENTS.md", b"", "\"My App\" cannot be an app's id"),
        ("apps/assets/AGENTS.md", b"", "the server itself uses /assets"),
    ] {
        let ran = workspace(&[(path, content)]).run(&["serve"], "").await;
        assert!(ran.code == Some(1) && ran.stderr.contains(expected) && !ran.stderr.contains("hunter2"), "{ran:?}");
    }
}

#[tokio::test]
async fn folders_are_taken_up_changed_and_dropped_without_a_restart() {
    let model = router("wiki", |request| Reply::text(&request.system)).await;
    let (server, owner) = start(switchboard().with_env(model.env())).await;
    save(&server, "apps/wiki/AGENTS.md", "First edition");
    until_healthy(&owner, "wiki").await;

    save(&server, "apps/wiki/app.toml", "name = ");
    until_problem(&owner, "wiki", "app.toml:1").await;
    assert!(owner.say("Hello").await.finished().await.text().contains("First edition"), "it goes on as it was");

    save(&server, "apps/wiki/app.toml", "name = 'Handbook'");
    eventually("the new name", async || listed(&owner, "wiki").await.filter(|app| app["name"] == "Handbook")).await;
    std::fs::remove_dir_all(server.dir().join("apps/wiki")).unwrap();
    eventually("it to go", async || listed(&owner, "wiki").await.is_none().then_some(())).await;
}

#[tokio::test]
async fn an_app_that_hangs_or_cannot_start_harms_no_other() {
    let hanging = serve(axum::Router::new().fallback(std::future::pending::<()>)).await;
    let model = router("broken", |_| Reply::text("Made up")).await;
    let server = workspace(&[
        ("apps/hanging/app.toml", &*format!("mcp = '{hanging}'")),
        ("apps/broken/app.toml", "command = ['sh', '-c', 'echo no such module >&2; exit 3']"),
        ("apps/dispatch/app.toml", "command = ['./missing']"),
    ]);
    let (_server, owner) = start(server.with_env(model.env())).await;
    until_problem(&owner, "broken", "its process ended (exit status: 3). no such module").await;
    let text = owner.say("Hello").await.finished().await.text();
    assert!(text.contains("broken is unavailable") && text.contains("no such module"), "{text}");
    owner.in_app("broken").action("anything", json!({})).await.assert_error(503, "no such module");
    assert_ne!(listed(&owner, "hanging").await.unwrap()["health"], "healthy");
}

#[tokio::test]
async fn an_mcp_server_that_is_down_is_one_warning_that_names_its_app() {
    let down = serve(axum::Router::new().fallback(async || axum::http::StatusCode::BAD_GATEWAY)).await;
    let (server, owner) = start(workspace(&[("apps/crm/app.toml", format!("mcp = '{down}'"))])).await;
    until_problem(&owner, "crm", "502").await;
    eventually("the warning", async || server.log().contains("app=\"crm\"").then_some(())).await;
    assert!(!server.log().contains("ERROR"), "{}", server.log());
}

#[tokio::test]
async fn a_front_end_is_served_and_nothing_beside_it() {
    let server = workspace(&[
        ("apps/shop/app.toml", "ui = 'dist'"),
        ("apps/shop/dist/index.html", "<h1>Shop</h1>"),
        ("apps/shop/dist/a b.js", "run()"),
        ("apps/shop/dist/.env", "KEY=1"),
    ]);
    std::os::unix::fs::symlink("../app.toml", server.dir().join("apps/shop/dist/link.txt")).unwrap();
    let (server, owner) = start(server).await;
    let get = async |path: &str| Answer::to(http().get(format!("{}/shop{path}", server.url()))).await;
    assert_eq!(listed(&owner, "shop").await.unwrap()["page"], "/shop/");
    assert_eq!(get("").await.headers["location"], "/shop/");
    for path in ["/", "/orders/7"] {
        assert_eq!(get(path).await.ok(), "<h1>Shop</h1>");
    }
    let preview = get("/orders?mcp-app").await;
    assert!(preview.headers["content-security-policy"].to_str().unwrap().contains("connect-src 'none'"));
    assert!(preview.ok().to_string().contains("shop__"));
    assert!(get("/a%20b.js").await.headers["content-type"].to_str().unwrap().contains("javascript"));
    for path in ["/missing.js", "/.env", "/link.txt", "/..%2Fapp.toml", "/_agent-native/missing"] {
        let answer = get(path).await;
        assert!(answer.status == 404 || answer.body == "<h1>Shop</h1>" && path == "/.env", "{path}: {answer:?}");
    }
}

#[tokio::test]
async fn a_rust_program_adds_apps_and_actions_to_a_workspace() {
    let answer = || Action::read("answer", "Answers", async |_, _: NoInput| Ok(42));
    let folder = workspace(&[("apps/wiki/AGENTS.md", "")]);
    let inspect = async |app: &str| {
        let lineup =
            Lineup { root: None, apps: vec![App::new(app).with_description("Stock")], root_actions: vec![answer()] };
        lineup.inspect("dispatch", &Settings::new(folder.dir().into(), []), || Ok(Vec::new())).await
    };
    let dispatch = inspect("stock").await.unwrap();
    assert!(dispatch.instructions().contains("- stock: Stock") && dispatch.action("answer").is_ok());
    assert!(inspect("wiki").await.err().unwrap().to_string().contains("two apps have the id"));
}
