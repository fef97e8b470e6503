//! A page's readable text, with its links: as a new document for `browse URL`, and for the agent.

mod page;

use cas_sdk::{
    Error,
    command::{Guest, Invocation, Reply},
    http::{Request, Response},
    tool::{self, Call, Output},
    workspaces,
};
use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;
use url::Url;

const MOST_BYTES: usize = 5 << 20;
const TITLE_CHARS: usize = 60;
const FOOTER_BYTES: usize = 100;

struct Web;

cas_sdk::export!(command, Web);
cas_sdk::export!(tool, Web);

impl Guest for Web {
    fn run(invocation: Invocation) -> Reply {
        let [address] = &invocation.args[..] else {
            return Err(Error::invalid("usage: browse URL"));
        };
        let (title, document) = fetch(address)?;
        workspaces::create(&format!("{title:.TITLE_CHARS$}"), "document", &document)?;
        Ok(Vec::new())
    }
}

#[derive(Deserialize)]
struct Arguments {
    url: String,
    offset: Option<usize>,
}

impl tool::Guest for Web {
    fn run(call: Call) -> Result<Output, Error> {
        let Arguments { url, offset } = call.parse()?;
        let (_, document) = fetch(&url)?;
        let start = document.floor_char_boundary(offset.unwrap_or(0));
        let end =
            document.floor_char_boundary(start + (call.room as usize).saturating_sub(FOOTER_BYTES));
        let footer = (end < document.len())
            .then(|| format!("\n[{} bytes in all; the next is offset={end}]", document.len()));
        Ok(format!("{}{}", &document[start..end], footer.unwrap_or_default()).into())
    }
}

/// Returns the page's title, and a Markdown document with its text.
fn fetch(address: &str) -> Result<(String, String), Error> {
    let asked = parse(address)?;
    let request = Request::get(&asked[..url::Position::AfterQuery]).header("user-agent", "cas");
    let response = request.header("accept", "text/html, text/plain;q=0.9").send()?;
    if !(200..300).contains(&response.status()) {
        return Err(Error::failed(format!("{asked} answered with status {}", response.status())));
    }
    // After a redirect the host says where it ended, and relative links start from there.
    let url = response.header("cas-location").and_then(|it| Url::parse(&it).ok()).unwrap_or(asked);
    let content_type = response.header("content-type").unwrap_or("text/html".into()).to_lowercase();
    let is_html = content_type.contains("html");
    if !is_html && !content_type.starts_with("text/") && !content_type.contains("json") {
        return Err(Error::failed(format!("{url} is {content_type}, and not a page of text")));
    }
    let bytes = body(response)?;
    let declared =
        charset(&content_type).or_else(|| charset(&page::declaration(&bytes).filter(|_| is_html)?));
    let text = declared.unwrap_or(UTF_8).decode(&bytes).0;

    let (title, text) =
        if is_html { page::readable(&text, &url)? } else { (String::new(), text.into()) };
    let title =
        title.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty());
    let title = Some(title.collect::<Vec<_>>().join(" ")).filter(|it| !it.is_empty());
    let title = title.unwrap_or_else(|| url.host_str().unwrap_or("page").to_owned());
    let document = format!("# {title}\n\n<{url}>\n\n{}\n", text.trim());
    Ok((title, document))
}

fn parse(address: &str) -> Result<Url, Error> {
    let whole =
        if address.contains("://") { address.to_owned() } else { format!("https://{address}") };
    let url = Url::parse(&whole)
        .map_err(|why| Error::invalid(format!("{address} is no address: {why}")))?;
    let is_plain = matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
    is_plain
        .then_some(url)
        .ok_or_else(|| Error::invalid("it takes an http or https address, with no password"))
}

fn body(mut response: Response) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk()? {
        bytes.extend(chunk);
        if bytes.len() > MOST_BYTES {
            return Err(Error::failed(format!(
                "the page is larger than the limit of {} MiB",
                MOST_BYTES >> 20
            )));
        }
    }
    Ok(bytes)
}

fn charset(content_type: &str) -> Option<&'static Encoding> {
    let label = content_type.split_once("charset=")?.1.split(';').next()?;
    Encoding::for_label(label.trim_matches(['"', '\'']).as_bytes())
}
