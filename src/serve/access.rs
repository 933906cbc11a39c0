//! Who may ask: a request needs the token, and may not come from another site.
//!
//! There are no cookies, so another site can borrow no credentials: each request carries the token.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

pub async fn guard(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&request, &token) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refusal(request: &Request, token: &str) -> Option<Response> {
    let header =
        |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let query = Query::<HashMap<String, String>>::try_from_uri(request.uri()).unwrap_or_default();
    let bearer = header("authorization")
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // A token has no spaces, so one in a link stands for a `+`, as base64 has them.
    let in_link = query.get("token").map(|token| token.replace(' ', "+"));
    let given = bearer.map(|(_, token)| token).or(in_link.as_deref()).unwrap_or_default();
    // A link may be followed from anywhere: the page that it opens does nothing by itself.
    let is_link = request.uri().path() == "/" && header("sec-fetch-dest") == Some("document");
    let is_cross_site = match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => !["same-origin", "none"].contains(&site) && !is_link,
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) != header("host"),
        (None, None) => false,
    };
    if !bool::from(given.as_bytes().ct_eq(token.as_bytes())) {
        let advice =
            "Open the link that `exporter serve` printed, or send `Authorization: Bearer TOKEN`.\n";
        return Some(
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice)
                .into_response(),
        );
    }
    is_cross_site.then(|| {
        (StatusCode::FORBIDDEN, "Requests from other sites are refused.\n").into_response()
    })
}
