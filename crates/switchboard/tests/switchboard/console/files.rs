use switchboard_testkit::client::{Answer, http};

use crate::support::notes;

#[tokio::test]
async fn a_library_program_serves_the_console_under_a_strict_policy() {
    let server = notes().started().await;
    let get = |path: &str| http().get(format!("{}{path}", server.url()));
    for path in ["/", "/setup", "/console/runs/1"] {
        let policy = Answer::to(get(path)).await.headers["content-security-policy"].to_str().unwrap().to_owned();
        assert!(policy.contains("default-src 'none'") && !policy.contains("unsafe") && !policy.contains("http"));
    }

    let page = Answer::to(get("/")).await.ok();
    let script = page.as_str().unwrap().split('"').find(|part| part.ends_with(".js")).unwrap();
    let (plain, packed) =
        (Answer::to(get(script)).await, Answer::to(get(script).header("accept-encoding", "gzip")).await);
    assert_eq!((plain.status, plain.headers.get("content-encoding")), (200, None));
    assert_eq!(packed.headers["content-encoding"], "gzip");
    for path in ["/assets/gone.js", "/assets/..%2F..%2Fsrc%2Fstyles%2Fbase.css"] {
        Answer::to(get(path)).await.assert_error(404, "no asset");
    }
}
