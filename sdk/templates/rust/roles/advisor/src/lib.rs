use cas_sdk::{
    Error,
    advisor::{Guest, Occasion},
};

struct Plugin;

cas_sdk::export!(advisor, Plugin);

impl Guest for Plugin {
    fn advise(occasion: Occasion) -> Result<Option<String>, Error> {
        Ok((occasion.action == "chat").then(|| "Answer in one sentence.".into()))
    }
}
