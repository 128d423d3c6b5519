use axum::{
    Json, Router,
    http::{HeaderMap, Method, StatusCode, Uri},
};

use super::*;

const DESCRIPTION: &str = r##"
openapi: 3.0.3
servers: [{url: "http://{host}/v1", variables: {host: {default: HOST}}}]
paths:
  /pets/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getPet
      tags: [pets]
      parameters:
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: sort, in: query, explode: false, schema: {type: array}}
        - {name: where, in: query, style: deepObject, schema: {type: object}}
        - {name: id, in: header, schema: {type: string}}
        - {name: X-Key, in: header, required: true, schema: {type: string}}
      responses: {200: {description: ok}}
    put:
      tags: [pets]
      requestBody: {required: true, content: {application/xml: {}, application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
    delete: {operationId: pets.delete}
  /orders:
    post:
      operationId: order
      parameters: [{name: Idempotency-Key, in: header, schema: {type: string}}]
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {type: object}}}}
    get: {operationId: elsewhere, parameters: [{$ref: "other.yaml#/Page"}]}
    delete: {operationId: unchosen}
components:
  parameters:
    Id: {name: id, in: path, schema: {type: string}}
  schemas:
    Pet:
      type: object
      required: [id, name]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, nullable: true}
        age: {type: integer, minimum: 0, exclusiveMinimum: true}
        friend: {$ref: "#/components/schemas/Pet"}
"##;

/// Answers with what it was sent, and with the status that the path ends in.
async fn echo(method: Method, uri: Uri, headers: HeaderMap, body: String) -> (StatusCode, Json<Value>) {
    let status = uri.path().rsplit('/').next().unwrap().parse().unwrap_or(StatusCode::OK);
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
    let (key, repeat) = (header("x-key").map(str::len), header("idempotency-key").is_some());
    (
        status,
        Json(
            json!({"request": format!("{method} {uri}"), "body": body, "id": header("id"), "key": key, "repeat": repeat}),
        ),
    )
}

#[tokio::test]
async fn operations_become_actions_that_send_what_the_description_says() {
    let service = serve(Router::new().fallback(echo)).await;
    let manifest = "openapi = 'api.yaml'\nheaders = { x-key = '${keys.PETS_KEY}' }\n\
                    tools = ['tag:pets', 'pets.*', 'order', 'elsewhere']\nneeds_approval = ['pets.delete']";
    let description =
        DESCRIPTION.replace("HOST", &format!("'{}'", service.trim_start_matches("http://"))).replace('\n', "\r\n");
    let (_server, owner) =
        start(workspace(&[("apps/pets/app.toml", manifest), ("apps/pets/api.yaml", &description)])).await;
    let pets = owner.in_app("pets");
    pets.action("getPet", json!({"id": "1"})).await.assert_error(404, "the vault has no PETS_KEY");
    owner.action("create-vault-secret", json!({"credentialKey": "PETS_KEY", "value": "twelve-bytes"})).await.ok();

    let input =
        json!({"id": "a/../b?c", "tag": ["x&y", "z"], "sort": ["a", "b"], "where": {"age": 3}, "idInHeader": "h"});
    let got = pets.action("getPet", input).await.ok();
    assert_eq!(got["request"], "GET /v1/pets/a%2F..%2Fb%3Fc?tag=x%26y&tag=z&sort=a%2Cb&where%5Bage%5D=3");
    assert_eq!(got["key"], 12);
    pets.action("getPet", json!({"id": ".."})).await.assert_error(400, "cannot be empty, . or ..");

    let pet = json!({"name": null, "friend": {"name": "Rex", "age": 1}});
    assert_eq!(pets.action("put-pets-id", json!({"id": "1", "body": pet})).await.ok()["body"], pet.to_string());
    pets.action("put-pets-id", json!({"id": "1", "body": {"name": "Rex", "age": 0}}))
        .await
        .assert_error(400, "body.age");
    pets.action("put-pets-id", json!({"id": "422", "body": pet})).await.assert_error(400, "HTTP 422");
    pets.action("put-pets-id", json!({"id": "500", "body": pet})).await.assert_error(502, "may have happened");
    assert_eq!(pets.get("/actions/put-pets-id").await.status, 405);

    let ordered = pets.action("order", json!({"body": {"lines": [{"n": 2}], "note": "a b"}})).await.ok();
    assert_eq!((&ordered["body"], &ordered["repeat"]), (&json!("lines%5B0%5D%5Bn%5D=2&note=a+b"), &json!(true)));
    assert_eq!(pets.action("pets_delete", json!({"id": "1"})).await.status, 202);
    pets.action("unchosen", json!({})).await.assert_error(404, "no action");
    until_problem(&owner, "pets", "elsewhere: other.yaml#/Page is in another file").await;
}

#[tokio::test]
async fn a_downloaded_description_cannot_send_the_headers_to_another_server() {
    let other = serve(Router::new().fallback(echo)).await;
    let description = json!({"openapi": "3.1.0", "servers": [{"url": other}], "paths": {}});
    let source = serve(Router::new().fallback(async move || Json(description))).await;
    let (_server, owner) = start(workspace(&[("apps/pets/app.toml", format!("openapi = '{source}/spec'"))])).await;
    until_problem(&owner, "pets", "it names another server").await;
}

#[tokio::test]
async fn an_agent_with_many_tools_gets_a_few_and_finds_the_rest() {
    let operation = |about: String| json!({"get": {"summary": about}});
    let mut paths: Value =
        (0..200).map(|n| (format!("/widgets{n}"), operation(format!("Reads widget number {n}")))).collect();
    paths["/invoices"] = operation("Lists unpaid bills".into());
    paths["/refunds"] = operation("Lists money that was paid back".into());
    let description =
        json!({"openapi": "3.1.0", "servers": [{"url": serve(Router::new().fallback(echo)).await}], "paths": paths});
    let model = FakeModel::script([
        Reply::call("tool-search", json!({"query": "refund"})),
        Reply::call("get-refunds", json!({})),
        Reply::text("None."),
    ])
    .await;
    let server =
        workspace(&[("apps/erp/app.toml", "openapi = 'api.json'"), ("apps/erp/api.json", &description.to_string())]);
    let (_server, owner) = start(server.with_env(model.env())).await;
    owner.in_app("erp").say("Any invoice overdue?").await.finished().await;

    let requests = model.requests();
    assert_eq!(requests[0].tool_names(), ["get-invoices", "tool-search"]);
    assert_eq!(requests[1].tool_names(), ["get-invoices", "get-refunds", "tool-search"]);
    assert_eq!(requests[2].last_results()[0].json()["request"], "GET /refunds");
}
