//! HTTP on the loopback interface: the page, the report, and a stream of messages for each request.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use flushlab_measure::Control;
use flushlab_report::Reproductions;
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;

use crate::exploration::Exploration;
use crate::{Explorer, limits, page, setup};

const LOOPBACK_NAMES: [&str; 2] = ["127.0.0.1", "localhost"];
/// How many messages may wait for a slow reader.
const BACKLOG: usize = 8;
/// Sent with every answer. The report has its style inline.
const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; \
         style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// A port that is being listened on.
pub struct Server(TcpListener);

struct Site {
    explorer: Explorer,
    report: Reproductions,
    turns: Arc<Semaphore>,
}

impl Server {
    /// Port 0 takes a free one.
    pub fn bind(port: u16) -> io::Result<Self> {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(Self)
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// Answers until the process ends.
    pub fn run(self, explorer: Explorer, report: Reproductions) -> io::Result<()> {
        let site = Site { explorer, report, turns: Arc::new(Semaphore::new(limits::PAGES)) };
        let routes = Router::new()
            .route("/", get(|site| file(site, Path(page::INDEX.to_owned()))))
            .route("/{*path}", get(file))
            .route("/explore", post(explore))
            .layer(DefaultBodyLimit::max(limits::REQUEST_BYTES))
            .layer(middleware::from_fn(guard))
            .with_state(Arc::new(site));
        self.0.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(self.0)?, routes).await
        })
    }
}

async fn guard(request: Request, next: Next) -> Response {
    let mut response = match is_own(request.method(), request.headers()) {
        true => next.run(request).await,
        false => (StatusCode::FORBIDDEN, "flushlab answers only its own page.\n").into_response(),
    };
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Whether a request comes from this server's page, from a link to it, or from no browser at all.
fn is_own(method: &Method, headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    // Any other name may be a web site's, pointed at this host. The port may be a tunnel's.
    let Some(host) = text("host").filter(|host| {
        let name = host.split_once(':').map_or(*host, |(name, _)| name);
        LOOPBACK_NAMES.iter().any(|own| own.eq_ignore_ascii_case(name))
    }) else {
        return false;
    };
    let is_link = method == Method::GET && text("sec-fetch-dest") == Some("document");
    text("origin").is_none_or(|origin| origin.strip_prefix("http://") == Some(host))
        && (is_link || text("sec-fetch-site").is_none_or(|site| site == "same-origin"))
}

/// Every file is in the program, so no path reaches the disk.
async fn file(State(site): State<Arc<Site>>, Path(path): Path<String>) -> Response {
    let path = if path.ends_with('/') { path + page::INDEX } else { path };
    let media_type = page::media_type(&path);
    let find = move || match path.split_once('/') {
        Some((page::REPORT, path)) => site.report.file(&site.explorer.library, path),
        _ if path == page::CATALOG => Some(site.explorer.catalog(None).into()),
        _ => page::files().find(|(name, _)| *name == path).map(|(_, bytes)| bytes.to_vec()),
    };
    match media_type.zip(tokio::task::spawn_blocking(find).await.ok().flatten()) {
        Some((media_type, bytes)) => ([(header::CONTENT_TYPE, media_type)], bytes).into_response(),
        None => (StatusCode::NOT_FOUND, "There is no such page.\n").into_response(),
    }
}

/// Answers with a line of JSON for each message. The work ends when the page stops reading.
async fn explore(State(site): State<Arc<Site>>, Json(request): Json<setup::Request>) -> Response {
    let turn = site.turns.clone().acquire_owned().await;
    let (sender, receiver) = mpsc::channel(BACKLOG);
    let control = Control::default();
    let reader = CancelOnDrop(control.clone());
    tokio::task::spawn_blocking(move || {
        let send = |message| {
            let line = serde_json::to_string(&message).expect("a message is JSON");
            sender.blocking_send(line + "\n").ok();
        };
        Exploration::new(&site.explorer, &control, &send).answer(&request);
        drop((sender, turn));
        flushlab_native::release_free_memory();
    });
    let lines = ReceiverStream::new(receiver).map(move |line| {
        let _lives_as_long_as_the_stream = &reader;
        Ok::<_, Infallible>(line)
    });
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
}

struct CancelOnDrop(Control);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
