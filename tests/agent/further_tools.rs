//! `web_fetch`, `web_search`, `ast_grep`, `ask`, and `read` for images and PDFs.

use serde_json::json;

use super::{all_have, attended, has};
use crate::harness::{
    Cas, Reply, Server,
    history::tool_names,
    model::{Model, read},
};

#[test]
fn a_page_is_fetched_only_from_an_approved_origin_and_a_long_one_in_parts() {
    let page = format!("{}THE END", "Owls hunt by ear.\n".repeat(1200));
    let site = Server::new(move |_| Reply::body(&page).header("content-type", "text/plain"));
    let mut cas = Cas::new();
    let fetch = |offset: usize| json!(["web_fetch", { "url": site.url, "offset": offset }]);
    has(&cas.calls("run", &[fetch(0)]).1[0], "was not approved");
    assert!(site.requests().is_empty());
    cas.plugin(&format!("grant cas/web http:{}", site.url)).ok();
    let (_, results) = cas.calls("run", &[fetch(0), fetch(15_900)]);
    all_have(&results, &["the next is offset=15900]", "THE END"]);
}

#[test]
fn the_web_is_searched_through_the_service_that_the_user_has_set() {
    let results = json!({ "results": [{ "title": "Owls", "url": "https://birds.example/owls", "content": "They hunt." }] });
    let service = Server::new(move |_| Reply::body(&results));
    let (mut cas, search) = (Cas::new(), [json!(["web_search", { "query": "owls & #ears" }])]);
    has(&cas.calls("run", &search).1[0], "no tool called web_search");
    cas.plugin(&format!("config cas/web-search service {}", service.url)).ok();
    cas.plugin(&format!("grant cas/web-search http:{}", service.url)).ok();
    assert_eq!(cas.calls("run", &search).1, ["Owls\nhttps://birds.example/owls\nThey hunt."]);
    assert_eq!(service.requests()[0].path, "/search?q=owls+%26+%23ears&format=json");
    cas.plugin("config cas/web-search service Brave").ok();
    has(&cas.calls("run", &search).1[0], "BRAVE_API_KEY");
}

#[test]
fn code_is_searched_by_its_structure_with_no_question_and_no_way_to_change_it() {
    let mut cas = Cas::new();
    cas.write("project/a.py", "# log(x) in a comment\nlog(1,\n    2)\n");
    let search = |pattern: &str, language: &str| json!(["ast_grep", { "pattern": pattern, "language": language }]);
    let calls = [
        search("log($$$)", "python"),
        search("other($A)", ""),
        search("a", "klingon"),
        search("--rewrite=x", "python"),
    ];
    let (_, results) = cas.calls("suggest", &calls);
    assert_eq!(results[0].trim(), "a.py:2:log(1,\na.py:3:    2)");
    all_have(&results[1..], &["[no match]", "klingon", ""]);
    assert_eq!(cas.read("project/a.py"), "# log(x) in a comment\nlog(1,\n    2)\n");
    has(&cas.set("PATH", "/nowhere").calls("run", &calls[..1]).1[0], "no tool called ast_grep");
}

#[test]
fn the_agent_asks_with_choices_if_somebody_is_there() {
    let ask = |question: &str| json!([["ask", { "question": question, "options": ["SQLite", "Postgres"] }]]);
    let model =
        Model::playing("groq", vec![ask("Which store?"), ask("Which cache?"), ask("Which queue?")]);
    let cas = model.user();
    let tmux = attended(&cas, "suggest");
    tmux.wait("3  something else").send("2");
    tmux.wait("asks: Which cache?").send("3").wait("Your answer").send("None at all");
    tmux.wait("asks: Which queue?").send("n").wait("ended with 0");
    all_have(&model.results(), &["answered: Postgres", "answered: None at all", "declined"]);
    cas.agent("run").ok();
    assert!(!tool_names(&model.last()).contains(&"ask".into()));
}

/// Returns a PDF with one page for each text.
fn pdf(pages: &[&str]) -> String {
    let kids = String::from_iter((0..pages.len()).map(|at| format!("{} 0 R ", 4 + 2 * at)));
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"
            .to_owned(),
    ];
    for text in pages {
        let (stream, next) = (format!("BT /F1 12 Tf 72 700 Td ({text}) Tj ET"), objects.len() + 2);
        objects.push(format!("<< /Type /Page /Parent 2 0 R /Resources << /Font << /F1 3 0 R >> >> /Contents {next} 0 R >>"));
        objects.push(format!("<< /Length {} >>\nstream\n{stream}\nendstream", stream.len()));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, file.len());
    format!(
        "{file}xref\n0 {size}\n{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n"
    )
}

#[test]
fn read_gives_a_pdf_s_text_by_page_and_an_image_as_an_image() {
    let pages = json!(["read", { "path": "spec.PDF", "offset": 2, "limit": 1 }]);
    let model = Model::playing(
        "groq",
        vec![json!([read("spec.PDF"), pages, read("broken.pdf"), read("shot")])],
    );
    let cas = model.user();
    cas.write("project/spec.PDF", pdf(&["First page", "Second page", ""]));
    cas.write("project/broken.pdf", "%PDF-1.4\nnothing");
    cas.write("project/shot", b"\x89PNG\r\n\x1a\n\0\0");
    cas.agent("run").ok();
    let whole = "of 3 pages\n[page 1]\nFirst page\n[page 2]\nSecond page\n[page 3]\n[no text";
    let words = [
        whole,
        "pages\n[page 2]\nSecond page\n[the next page is offset=3]",
        "cannot be read as a PDF",
        "is an image",
    ];
    all_have(&model.results(), &words);
    has(&model.last().to_string(), "data:image/png;base64,iVBORw0KGgoAAA==");
}
