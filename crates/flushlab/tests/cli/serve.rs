//! `flushlab serve`, as its page talks to it. `.ci/explorer` tests the page itself.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Desk;

struct Served {
    child: Child,
    /// As in `127.0.0.1:8192`.
    host: String,
}

impl Served {
    fn start(desk: &Desk, arguments: &[&str]) -> Self {
        let mut child = Command::new(env!("CARGO_BIN_EXE_flushlab"))
            .args(["serve", "--port", "0", "--jobs", "1"])
            .args(arguments)
            .current_dir(desk.path(""))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut address = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut address).unwrap();
        let host = address.strip_prefix("http://").and_then(|rest| rest.strip_suffix("/\n"));
        Self { child, host: host.expect("the first line is the address").to_owned() }
    }

    /// In HTTP/1.0 the answer's body is all that follows its head.
    fn send(&self, request: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let length = body.len();
        write!(stream, "{request} HTTP/1.0\r\n{headers}Content-Length: {length}\r\n\r\n{body}")
            .unwrap();
        stream
    }

    fn answer(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let mut text = String::new();
        self.send(request, headers, body).read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    fn headers(&self) -> String {
        format!("Host: {}\r\nContent-Type: application/json\r\n", self.host)
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.answer(&format!("GET {path}"), &self.headers(), "")
    }

    fn ask(&self, request: &Json) -> Messages {
        let (status, lines) = self.answer("POST /explore", &self.headers(), &request.to_string());
        assert_eq!(status, 200, "{lines}");
        Messages(lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
    }

    fn tiny(&self, set: Json) -> Messages {
        self.ask(&json!({ "setup": tiny(set) }))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

struct Messages(Vec<Json>);

impl Messages {
    fn last(&self, kind: &str) -> &Json {
        let found = self.0.iter().rfind(|message| message["type"] == kind);
        found.unwrap_or_else(|| {
            panic!("no {kind}; the last is {:.300}", self.0.last().unwrap().to_string())
        })
    }

    fn refusal(&self) -> &str {
        self.last("refusal")["message"].as_str().unwrap()
    }

    fn picture(&self, kind: &str, name: &str) -> &Json {
        let mut pictures = self.last(kind)["pictures"].as_array().unwrap().iter();
        pictures.find(|picture| picture["name"] == name).unwrap()
    }
}

fn tiny(set: Json) -> Json {
    json!({ "kind": "file", "name": "tiny", "set": set })
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap()
}

#[test]
fn the_page_and_the_report_are_built_in_and_nothing_is_written() {
    let desk = Desk::new();
    let served = Served::start(&desk, &["tiny.toml"]);
    assert!(served.host.starts_with("127.0.0.1:"));
    let (status, page) = served.get("/");
    assert_eq!(status, 200);
    let scripts =
        Vec::from_iter(page.split("src=\"").skip(1).filter_map(|rest| rest.split('"').next()));
    assert!(scripts.contains(&"catalog.js"));
    scripts
        .iter()
        .for_each(|script| assert_eq!(served.get(&format!("/{script}")).0, 200, "{script}"));
    assert!(served.get("/report/mmap-faults/").1.contains("<svg"));
    for path in ["/tiny.toml", "/../tiny.toml", "/report/../tiny.toml", "/report/%2e%2e/index.html"]
    {
        assert_eq!(served.get(path).0, 404, "{path}");
    }
    served.tiny(json!({})).last("end");
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 2);
}

#[test]
fn only_its_own_origin_is_answered() {
    let served = Served::start(&Desk::new(), &[]);
    let (own, body) = (served.headers(), json!({ "setup": tiny(json!({})) }).to_string());
    let status = |request, headers: &str| served.answer(request, headers, &body).0;
    let from = |origin: &str| format!("{own}Origin: {origin}\r\n");
    assert_eq!(status("POST /explore", &from(&format!("http://{}", served.host))), 200);
    for origin in ["https://example.org", "http://127.0.0.1:1", "null"] {
        assert_eq!(status("POST /explore", &from(origin)), 403, "{origin}");
    }
    for host in ["", "Host: example.org\r\n", "Host: localhost.example.org:80\r\n"] {
        assert_eq!(status("GET /", host), 403, "{host}");
    }
    let foreign =
        |use_of_it| format!("{own}Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: {use_of_it}\r\n");
    assert_eq!(status("GET /catalog.js", &foreign("script")), 403);
    assert_eq!(status("GET /", &foreign("document")), 200, "a link to it is followed");
}

#[test]
fn it_reads_only_the_files_that_the_command_line_names() {
    let desk = Desk::new();
    desk.write("other.toml", "extends = 'laptop-4c'");
    desk.write("bare", "extends = 'laptop-4c'");
    desk.write("script.sql", "SELECT 1;");
    let served = Served::start(&desk, &["tiny.toml"]);
    for (key, file) in [("machine", "other.toml"), ("workload.files", "script.sql")] {
        let refused = served.tiny(json!({ key: file }));
        assert!(refused.refusal().ends_with("was not named on the command line"), "{key}");
        assert_eq!(refused.last("refusal")["key"], key);
    }
    // Nor does it tell whether a file exists.
    let [there, absent] = ["bare", "bear"].map(|name| served.tiny(json!({ "machine": name })));
    assert_eq!(there.refusal().replace("bare", "bear"), absent.refusal());
    let opened = json!({ "kind": "opened", "name": "other", "text": "machine = 'mine.toml'" });
    assert!(
        served
            .ask(&json!({ "setup": opened }))
            .refusal()
            .starts_with("other.toml:1:11: the machine file")
    );

    let served = Served::start(&desk, &["tiny.toml", "--machine", "other.toml"]);
    let results = served.tiny(json!({ "machine": "other.toml" }));
    assert!(text(&results.picture("results", "all.tps")["caption"]).contains("Simulated on other"));
}

#[test]
fn bad_input_gets_the_command_lines_message_and_keeps_its_controls() {
    let desk = Desk::new();
    let served = Served::start(&desk, &["tiny.toml"]);
    for (key, value) in
        [("workload.clients", "0"), ("wal.oi", "mmap"), ("wal.segment_size", "3MiB")]
    {
        let refused = served.tiny(json!({ key: value }));
        let said = desk.expect(2, &format!("run tiny.toml --set {key}={value}")).1;
        assert!(said.contains(refused.refusal()), "{said}\n{}", refused.refusal());
        assert_eq!(refused.last("refusal")["key"], key);
        let controls = refused.last("experiment")["controls"].as_array().unwrap();
        assert!(controls.iter().any(|control| control["key"] == key));
    }
    desk.write("broken.toml", "[base]\nworkload.clients = 0");
    assert!(desk.expect(2, "serve broken.toml").1.contains("broken.toml:2:20"));
    let port = served.host.rsplit(':').next().unwrap();
    assert!(
        desk.expect(2, &format!("serve --port {port}")).1.contains("--port 0 takes a free one")
    );
}

#[test]
fn the_downloaded_file_reruns_the_figure_that_was_shown() {
    let desk = Desk::new();
    let served = Served::start(&desk, &["tiny.toml"]);
    let set = json!({ "workload.clients": "1,3", "wal.io": "open-datasync", "run.server_sockets": "[0]" });
    let with_scripts = json!({
        "kind": "experiment", "name": "subtransaction-overflow", "quick": true, "set": { "machine": "laptop-4c" },
    });
    for (setup, shown, saved) in
        [(tiny(set), "all.tps", "tps"), (with_scripts, "throughput", "throughput")]
    {
        let messages = served.ask(&json!({ "setup": setup }));
        desk.write("again.toml", text(&messages.last("experiment")["download"]["text"]));
        desk.expect(0, &format!("run again.toml --out {saved}"));
        let csv = desk.read(&format!("{saved}/{saved}.csv"));
        assert_eq!(text(&messages.picture("results", shown)["csv"]), csv);
    }
}

#[test]
fn a_download_finds_the_chosen_machine_from_beside_its_experiment() {
    let desk = Desk::new();
    fs::create_dir(desk.path("sub")).unwrap();
    desk.write("sub/own.toml", "[base]\nworkload.script = 'wal-append'\nrun.transactions = 500");
    desk.write("sub/mine.toml", "extends = 'laptop-4c'");
    let served = Served::start(&desk, &["sub/own.toml", "--machine", "mine.toml"]);
    let setup = json!({ "kind": "file", "name": "own", "set": { "machine": "mine.toml" } });
    let messages = served.ask(&json!({ "setup": setup }));
    desk.write("sub/again.toml", text(&messages.last("experiment")["download"]["text"]));
    desk.expect(0, "run sub/again.toml --out again");
    assert_eq!(text(&messages.picture("results", "all.tps")["csv"]), desk.read("again/tps.csv"));
}

#[test]
fn a_flag_wins_over_the_files_flags() {
    let desk = Desk::new();
    desk.write(
        "flags.toml",
        "[flags]\nquick = true\n[flags.set]\nworkload.clients = [3, 5]\nworkload.scale = 2",
    );
    let plan = desk.json("run flags.toml --dry-run --set workload.clients=7");
    assert_eq!(plan["runs"], 1);
    assert_eq!(
        plan["points"][0]["settings"],
        json!({ "workload.clients": 7, "workload.scale": 2 })
    );
}

#[test]
fn the_close_up_says_and_draws_what_explain_and_trace_do() {
    let desk = Desk::new();
    let served = Served::start(&desk, &["tiny.toml"]);
    let messages =
        served.ask(&json!({ "setup": tiny(json!({})), "point": "workload.clients=2 variant=map" }));
    let said = desk.expect(0, "explain tiny.toml --only workload.clients=2").0;
    let sentences = messages.last("close-up")["sentences"].as_array().unwrap();
    assert!(sentences.iter().any(|sentence| text(sentence).starts_with("Against write")));
    sentences
        .iter()
        .for_each(|sentence| assert!(said.contains(text(sentence)), "{sentence}\n{said}"));
    desk.expect(0, "trace tiny.toml --only workload.clients=2 --out traces");
    let traced = desk.read("traces/map.csv");
    assert_eq!(text(&messages.picture("close-up", "timeline")["csv"]), traced);

    // Two backends and their clients keep a few of the machine's eight cores busy.
    let machine = text(&messages.picture("close-up", "machine")["csv"]);
    let cores = machine.lines().filter(|row| row.starts_with("Socket"));
    let busy =
        Vec::from_iter(cores.map(|row| row.rsplit(',').next().unwrap().parse::<f64>().unwrap()));
    assert_eq!(busy.len(), 8);
    assert!((50.0..400.0).contains(&busy.iter().sum::<f64>()), "{machine}");
}

#[test]
fn a_pinned_set_up_is_compared_point_for_point() {
    let desk = Desk::new();
    let served = Served::start(&desk, &["tiny.toml"]);
    let slow = tiny(json!({ "hardware.wal_device.model": "consumer-flash" }));
    let point = "workload.clients=2 variant=write";
    let messages = served.ask(&json!({ "setup": slow, "pinned": tiny(json!({})), "point": point }));
    let against = messages.last("against");
    assert_eq!(against["pinned"], messages.last("close-up")["label"]);
    assert!(text(&against["sentences"][0]).ends_with("so slower."), "{against}");
    assert_eq!(
        against["sentences"][1],
        "Settings: hardware.wal_device.model optane-ssd → consumer-flash."
    );
    assert!(against["expected_error"].to_string().contains("rror"));
    assert!(text(&messages.last("overlay")["pictures"][1]["csv"]).contains("write, pinned"));

    // An edit renames the variants, moves a point, and changes one key.
    let text = super::TINY.replace("variants.", "variants.new-").replace("[2, 4]", "[1, 5]");
    let text = text.replace("[base]", "[base]\nwal.insert_locks = 1");
    let edited = json!({ "kind": "file", "name": "tiny", "text": text });
    let point = "workload.clients=1 variant=new-write";
    let messages =
        served.ask(&json!({ "setup": edited, "pinned": tiny(json!({})), "point": point }));
    assert_eq!(messages.last("against")["pinned"], "2 clients, write");
    let settings = "Settings: wal.insert_locks 8 → 1; workload.clients 2 → 1.";
    assert_eq!(messages.last("against")["sentences"][1], settings);
}

#[test]
fn compared_set_ups_share_one_shrink() {
    let desk = Desk::new();
    let served = Served::start(&desk, &["tiny.toml"]);
    let sides = ["1min", "15s"].map(|duration| {
        let set = json!({ "workload.scale": "256", "run.duration": duration, "run.repeats": "1", "run.budget": "2000" });
        let flags = set.as_object().unwrap().iter().map(|(key, value)| format!(" --set {key}={}", text(value)));
        let plan = desk.json(&format!("run tiny.toml --dry-run{}", String::from_iter(flags)));
        (tiny(set), plan["points"][0]["shrink"].as_u64().unwrap())
    });
    assert!(sides[0].1 > sides[1].1, "{sides:?}");
    // The first message has the file that will be run.
    let request = json!({ "setup": sides[0].0, "pinned": sides[1].0 }).to_string();
    let mut lines =
        BufReader::new(served.send("POST /explore", &served.headers(), &request)).lines();
    let first: Json = lines.find_map(|line| serde_json::from_str(&line.unwrap()).ok()).unwrap();
    let file = text(&first["download"]["text"]);
    assert!(file.contains(&format!("\"run.shrink\" = [\"{}\"]", sides[1].1)), "{file}");
}

#[test]
fn points_come_one_by_one_and_saved_ones_need_no_run() {
    let desk = Desk::new();
    let served = Served::start(&desk, &["tiny.toml", "--store", "kept"]);
    let first = served.tiny(json!({}));
    assert_eq!(first.last("progress")["saved"], 0);
    assert!(first.0.iter().any(|message| message["done"] == 1 && message["draft"].is_object()));
    let more = served.tiny(json!({ "workload.clients": "2,3,4" }));
    assert_eq!(
        (&more.last("progress")["saved"], &more.last("progress")["total"]),
        (&json!(4), &json!(6))
    );

    let again = Served::start(&desk, &["tiny.toml", "--store", "kept"]).tiny(json!({}));
    assert_eq!(again.last("progress")["saved"], 4);
    assert_eq!(again.last("results"), first.last("results"));
    // A run that takes them up gives the bytes of one that does not.
    desk.expect(0, "run tiny.toml --store kept --out resumed");
    desk.expect(0, "run tiny.toml --out fresh");
    let [resumed, fresh] =
        ["resumed", "fresh"].map(|out| fs::read(desk.path(&format!("{out}/results.json"))));
    assert!(resumed.unwrap() == fresh.unwrap());
}

#[test]
fn what_would_pass_a_limit_is_refused_before_it_runs() {
    let desk = Desk::new();
    let served = Served::start(&desk, &["tiny.toml"]);
    let unshrunk =
        |key: &str, value: &str| json!({ key: value, "run.shrink": "1", "run.precision": "0" });
    let clients = Vec::from_iter((1..=300).map(|count| count.to_string())).join(",");
    let cases = [
        (json!({ "workload.clients": clients }), "1200 runs"),
        (unshrunk("run.duration", "10h"), "CPU minutes"),
    ];
    for (set, cause) in cases {
        let refused = served.tiny(set);
        assert!(refused.refusal().contains(cause), "{}", refused.refusal());
        assert!(refused.0.iter().all(|message| message["type"] != "progress"));
    }
}

#[test]
fn a_page_that_stops_reading_gives_up_its_turn() {
    let desk = Desk::new();
    let served = Served::start(&desk, &["tiny.toml"]);
    // Each would take minutes, and together they take every turn.
    let set = json!({ "run.duration": "5min", "run.shrink": "1", "run.precision": "0", "run.repeats": "1" });
    let long = json!({ "setup": tiny(set) }).to_string();
    let pages =
        [(); 4].map(|()| BufReader::new(served.send("POST /explore", &served.headers(), &long)));
    for page in pages {
        assert!(page.lines().any(|line| line.unwrap().contains("\"progress\"")));
    }
    served.tiny(json!({})).last("end");
}

#[test]
fn an_export_spares_a_folder_that_holds_other_files() {
    let desk = Desk::new();
    desk.write("index.html", "mine");
    let said = desk.expect(2, "serve --export .").1;
    assert!(said.contains("--export .") && said.contains("flushlab did not write it"), "{said}");
    assert_eq!(desk.read("index.html"), "mine");
    assert!(!desk.path("lessons").exists());
}
