//! Loads the JSON Schema of `--output-schema`.

use std::{path::Path, sync::Arc};

use cas_api::{Code, Error};
use cas_ports::OutputSchema;
use serde_json::Value;

const MAX_BYTES: usize = 1 << 20;
/// The name by which the validator knows the schema.
const LOCATION: &str = "urn:output-schema";

pub fn load(path: &Path) -> Result<OutputSchema, Error> {
    let unfit = |why: String| {
        Error::usage(Code::Usage, format!("--output-schema {}: {why}", path.display()))
    };
    let text =
        cas_os::files::read_text(path, MAX_BYTES).map_err(|cause| unfit(cause.to_string()))?;
    let schema: Value = (text.trim_start_matches('\u{feff}').parse())
        .map_err(|cause| unfit(format!("it is not JSON: {cause}")))?;
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    // With no loader, a `$ref` can reach no other file.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    let text = schema.to_string();
    compiler.add_resource(LOCATION, schema).map_err(|cause| unfit(format!("{cause:#}")))?;
    let root =
        compiler.compile(LOCATION, &mut schemas).map_err(|cause| unfit(format!("{cause:#}")))?;
    let fault =
        move |value: &Value| schemas.validate(value, root).err().map(|fault| format!("{fault:#}"));
    Ok(OutputSchema { text, fault: Arc::new(fault) })
}
