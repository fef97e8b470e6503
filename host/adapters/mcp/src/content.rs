//! Turns what a server returns into text and images.

use base64::{Engine, prelude::BASE64_STANDARD};
use cas_ports::{Image, ToolOutput};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

const MOST_IMAGES: usize = 8;
const MAX_IMAGE_BYTES: usize = 5 << 20;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(Default)]
pub struct Content {
    texts: Vec<String>,
    images: Vec<Image>,
}

impl Content {
    pub fn add(&mut self, block: &ContentBlock) {
        match block {
            ContentBlock::Text(text) => self.texts.push(text.text.clone()),
            ContentBlock::Image(image) => self.add_binary(&image.mime_type, &image.data),
            ContentBlock::ResourceLink(link) => {
                self.texts.push(format!("[{}]({})", link.name, link.uri))
            }
            ContentBlock::Resource(embedded) => self.add_resource(&embedded.resource),
            _ => self.texts.push("[a sound, left out]".into()),
        }
    }

    pub fn add_resource(&mut self, resource: &ResourceContents) {
        match resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                self.texts.push(format!("[{uri}]\n{text}"))
            }
            ResourceContents::BlobResourceContents { mime_type, blob, .. } => {
                self.add_binary(mime_type.as_deref().unwrap_or_default(), blob)
            }
            _ => self.texts.push("[a resource, left out]".into()),
        }
    }

    fn add_binary(&mut self, media_type: &str, base64: &str) {
        let is_image = IMAGE_TYPES.contains(&media_type) && self.images.len() < MOST_IMAGES;
        match BASE64_STANDARD.decode(base64) {
            Ok(data) if is_image && data.len() <= MAX_IMAGE_BYTES => {
                self.images.push(Image { media_type: media_type.into(), data })
            }
            _ => self.texts.push(format!("[binary data of the type {media_type:.40}, left out]")),
        }
    }

    pub fn of_call(result: &CallToolResult) -> Self {
        let mut all = Self::default();
        result.content.iter().for_each(|block| all.add(block));
        let texts = &all.texts;
        // Most servers repeat structured data as text. Python's SDK wraps a plain value in `result`.
        let is_in_text = |data: &Value| {
            let wrapped =
                data.as_object().filter(|it| it.len() == 1).and_then(|it| it.get("result"));
            let same = |text: &String, data: &Value| {
                data == text || text.parse().is_ok_and(|it: Value| it == *data)
            };
            texts.iter().any(|text| same(text, data) || wrapped.is_some_and(|it| same(text, it)))
        };
        let data = result.structured_content.as_ref().filter(|it| !is_in_text(it));
        all.texts.extend(data.map(Value::to_string));
        all
    }

    pub fn into_output(self) -> ToolOutput {
        ToolOutput { images: self.images, ..self.texts.join("\n").into() }
    }
}
