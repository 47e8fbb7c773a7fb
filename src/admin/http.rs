//! The admin port. Everything on it is read-only.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use serde::Serialize;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

use super::access::{self, Refusal};
use super::history::{self, History};
use super::{Console, Order, Phase, Status, prometheus};
use crate::net;

/// Each connection serves one request, and is cut off after this long.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: usize = 256;

/// The page can load nothing but its own files, and no other site can embed it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; frame-ancestors 'none'";

const FILES: [(&str, &str, &str); 5] = [
    ("/", "text/html", include_str!("page/index.html")),
    ("/style.css", "text/css", include_str!("page/style.css")),
    ("/app.js", "text/javascript", include_str!("page/app.js")),
    (
        "/chart.js",
        "text/javascript",
        include_str!("page/chart.js"),
    ),
    (
        "/format.js",
        "text/javascript",
        include_str!("page/format.js"),
    ),
];

#[derive(Clone)]
struct Site {
    address: IpAddr,
    console: Console,
    history: watch::Sender<History>,
}

/// Serves for ever.
pub async fn serve(listener: TcpListener, address: IpAddr, console: Console) {
    let history = watch::Sender::default();
    tokio::spawn(history::keep(history.clone()));
    let service = TowerToHyperService::new(routes(Site {
        address,
        console,
        history,
    }));
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let socket = TokioIo::new(net::accept(&listener).await);
        let mut http = http1::Builder::new();
        let exchange = http
            .keep_alive(false)
            .serve_connection(socket, service.clone());
        tokio::spawn(async move {
            drop(timeout(PATIENCE, exchange).await);
            drop(place);
        });
    }
}

fn routes(site: Site) -> Router {
    let mut page = Router::new().route("/status.json", get(report));
    for (path, kind, content) in FILES {
        let kind = [(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))];
        page = page.route(path, get((kind, content)));
    }
    page.route_layer(middleware::from_fn_with_state(site.clone(), guard))
        .route("/metrics", get(metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .with_state(site)
}

async fn guard(State(site): State<Site>, request: Request, next: Next) -> Response {
    let password = site.console.password.borrow().clone();
    let mut response = match access::check(site.address, password.as_ref(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(Refusal::WrongPassword) => {
            let challenge = [(
                header::WWW_AUTHENTICATE,
                r#"Basic realm="Levee", charset="UTF-8""#,
            )];
            let text = "Log in with any user name and admin.password.\n";
            (StatusCode::UNAUTHORIZED, challenge, text).into_response()
        }
        Err(Refusal::NoPasswordSet) => {
            let text = "This page shows key names. Set admin.password to serve it off loopback, \
                or under a name other than localhost.\n";
            (StatusCode::FORBIDDEN, text).into_response()
        }
    };
    let safeguards = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let safeguards = safeguards.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(safeguards);
    response
}

type Unavailable = (StatusCode, String);

impl Site {
    async fn status(&self) -> Result<Status, Unavailable> {
        let status = self.console.ask(Order::Status).await;
        status.map_err(|cause| (StatusCode::SERVICE_UNAVAILABLE, cause))
    }
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    status: Status,
    history: History,
}

async fn report(State(site): State<Site>) -> Result<Json<Report>, Unavailable> {
    let status = site.status().await?;
    let history = site.history.borrow().clone();
    Ok(Json(Report { status, history }))
}

async fn metrics(State(site): State<Site>) -> Result<impl IntoResponse, Unavailable> {
    let text = prometheus::render(&site.status().await?);
    Ok(([(header::CONTENT_TYPE, prometheus::CONTENT_TYPE)], text))
}

/// An outage of the database or of Redis is every proxy's, so a balancer could do nothing about it
/// but take them all away, along with whatever they can still answer.
async fn readiness(State(site): State<Site>) -> (StatusCode, String) {
    let phase = *site.console.phase.borrow();
    let code = match phase {
        Phase::Serving => StatusCode::OK,
        Phase::Starting | Phase::Draining => StatusCode::SERVICE_UNAVAILABLE,
    };
    (code, format!("{}\n", phase.name()))
}
