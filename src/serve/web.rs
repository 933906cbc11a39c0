//! The HTTP side: the dashboard, its API, the metrics and the health check.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::actions::{self, Action};
use super::board::Board;
use super::{Settings, access, metrics, view};
use crate::error::{Error, ErrorKind, Result};
use crate::patience::runtime;

const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Returns the dashboard's link.
pub fn start(board: Arc<Board>, settings: &Settings) -> Result<String> {
    let token = settings.token.clone().unwrap_or_else(random_word);
    let app = Router::new()
        .route("/", get(page))
        .route("/metrics", get(scrape))
        .route("/api/jobs", get(list))
        .route("/api/jobs/{id}", get(history).post(act))
        .fallback(StatusCode::NOT_FOUND)
        .layer(from_fn_with_state(Arc::<str>::from(&*token), access::guard))
        .route("/healthz", get("ok\n"))
        .with_state(board);
    let bind = async {
        let listener = tokio::net::TcpListener::bind(settings.listen).await?;
        listener.local_addr().map(|address| (listener, address))
    };
    let (listener, address) = runtime()?.block_on(bind).map_err(|cause| {
        Error::failed(format!("cannot listen: {cause}"))
            .at(settings.listen)
            .fix("choose another address with --listen")
    })?;
    if !address.ip().is_loopback() {
        tracing::warn!(
            "{address} can be reached from other machines, without TLS; put a proxy in front of it"
        );
    }
    runtime()?.spawn(axum::serve(listener, app).into_future());
    Ok(format!(
        "http://{address}/?token={}",
        if settings.token.is_some() { "$EXPORTER_TOKEN" } else { &token }
    ))
}

fn random_word() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

async fn page() -> impl IntoResponse {
    let nonce = random_word();
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    let page = include_str!("dashboard/page.html")
        .replace("{{nonce}}", &nonce)
        .replace("{{style}}", include_str!("dashboard/style.css"))
        .replace("{{script}}", include_str!("dashboard/script.js"));
    ([(header::CONTENT_SECURITY_POLICY, policy)], Html(page))
}

async fn scrape(State(board): State<Arc<Board>>) -> impl IntoResponse {
    board.note_watcher();
    ([(header::CONTENT_TYPE, PROMETHEUS_TEXT)], metrics::text(&board))
}

async fn list(State(board): State<Arc<Board>>) -> Response {
    board.note_watcher();
    answer(move || Ok(view::jobs(&board))).await
}

async fn history(State(board): State<Arc<Board>>, Path(id): Path<String>) -> Response {
    answer(move || view::history(&*actions::file_of(&board, &id)?)).await
}

async fn act(
    State(board): State<Arc<Board>>,
    Path(id): Path<String>,
    Json(action): Json<Action>,
) -> Response {
    answer(move || actions::perform(&board, &id, action)).await
}

/// The work blocks, which the runtime's own threads must never do.
async fn answer(work: impl FnOnce() -> Result<Value> + Send + 'static) -> Response {
    let crashed = |_| Err(Error::failed("the request crashed"));
    match tokio::task::spawn_blocking(work).await.unwrap_or_else(crashed) {
        Ok(value) => Json(value).into_response(),
        Err(error) => {
            let status = match error.kind {
                ErrorKind::BadJob => StatusCode::BAD_REQUEST,
                ErrorKind::Busy | ErrorKind::InDoubt => StatusCode::CONFLICT,
                ErrorKind::Passing | ErrorKind::Down | ErrorKind::Stopped => {
                    StatusCode::SERVICE_UNAVAILABLE
                }
                ErrorKind::Failed | ErrorKind::StagingLost | ErrorKind::ScanRestart => {
                    StatusCode::INTERNAL_SERVER_ERROR
                }
            };
            (status, Json(json!({ "error": view::error(&error) }))).into_response()
        }
    }
}
