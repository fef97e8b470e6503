//! A client of the OCI distribution API for one repository. Every reply has a size limit.

use std::{collections::BTreeMap, time::Duration};

use cas_api::{Code, Error};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use parking_lot::Mutex;
use reqwest::{Client, Method, NoProxy, Proxy, RequestBuilder, Response, StatusCode, header};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use super::{download, https, location::Location, proxy, root_cause, unreachable};
use crate::{PluginRegistry, disk};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// The limit for a manifest, tag page, token or error: the OCI specification's manifest limit.
const MAX_REPLY_BYTES: usize = 4 << 20;
const REPLY_TIME: Duration = Duration::from_secs(20);
const UPLOAD_TIME: Duration = Duration::from_secs(3600);
/// The upload chunk size, used when a registry or its proxy refuses one large request.
const CHUNK_BYTES: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: String,
    pub size: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    schema_version: u32,
    media_type: Option<String>,
    config: Option<Descriptor>,
    #[serde(default)]
    pub layers: Vec<Descriptor>,
    pub annotations: Option<BTreeMap<String, String>>,
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

#[derive(Clone)]
enum Authorization {
    Basic,
    Bearer(String),
}

pub struct Repository<'a> {
    registry: &'a PluginRegistry,
    location: &'a Location,
    /// The repository's API URL, which ends in `/v2/NAME/`.
    base: Url,
    client: Client,
    /// A client with a longer read timeout, since the wait for a reply includes the upload.
    uploader: Client,
    login: Option<(String, String)>,
    authorization: Mutex<Option<Authorization>>,
}

impl<'a> Repository<'a> {
    pub async fn at(registry: &'a PluginRegistry, location: &'a Location) -> Result<Self, Error> {
        let (reference, failed) =
            (&location.reference, |why: &dyn std::fmt::Display| unreachable(location, why));
        let is_plain = speaks_plain_http(registry, reference.resolve_registry()).await?;
        let scheme = if is_plain { "http" } else { "https" };
        let base =
            format!("{scheme}://{}/v2/{}/", reference.resolve_registry(), reference.repository());
        let builder = || {
            let mut builder = https::client(registry, is_plain)?;
            if let (Some(address), except) = proxy(registry, "http") {
                let proxy = Proxy::http(address).map_err(|why| failed(root_cause(&why)))?;
                builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&except)));
            }
            Ok::<_, Error>(builder)
        };
        let [client, uploader] = [builder()?, builder()?.read_timeout(UPLOAD_TIME)]
            .map(|builder| builder.build().map_err(|why| failed(root_cause(&why))));
        Ok(Self {
            registry,
            location,
            base: Url::parse(&base).map_err(|why| failed(&why))?,
            client: client?,
            uploader: uploader?,
            login: login(reference.registry())?,
            authorization: Mutex::default(),
        })
    }

    /// Fetches a manifest and its digest by tag or digest. Returns `None` if it does not exist.
    pub async fn manifest(&self, name: &str) -> Result<Option<(Manifest, String)>, Error> {
        let accepted = format!("{MANIFEST}, application/vnd.docker.distribution.manifest.v2+json");
        let request = self.client.get(self.url(&format!("manifests/{name}"))?);
        let Some(bytes) = self.fetch(request.header(header::ACCEPT, accepted)).await? else {
            return Ok(None);
        };
        self.verify(&bytes, Some(name).filter(|name| name.contains(':')))?;
        Ok(Some((self.parse(&bytes)?, digest(&bytes))))
    }

    /// Lists up to `most` tags, starting after `last`.
    pub async fn tags(&self, most: usize, last: Option<&String>) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let mut url = self.url(&format!("tags/list?n={most}"))?;
        url.query_pairs_mut().extend_pairs(last.map(|last| ("last", last)));
        let page = self.fetch(self.client.get(url)).await?.map(|it| self.parse::<Page>(&it));
        Ok(page.transpose()?.and_then(|page| page.tags).unwrap_or_default())
    }

    /// Downloads a blob by digest from this repository, ignoring any other URLs in its descriptor.
    pub async fn blob(
        &self,
        blob: &Descriptor,
        place: &str,
        limit: usize,
    ) -> Result<Vec<u8>, Error> {
        let is_plain = blob.digest.chars().all(|c| c.is_ascii_alphanumeric() || c == ':');
        let url = self.url(&format!("blobs/{}", if is_plain { &blob.digest } else { "" }))?;
        let response = self.success(self.soon(self.send(self.client.get(url))).await?).await?;
        let bytes =
            download(self.registry, &place, (blob.size, limit), response.bytes_stream()).await?;
        self.verify(&bytes, Some(&blob.digest)).map(|()| bytes)
    }

    /// Pushes a one-layer artifact under `tag`. `config` and `layer` are a media type and bytes.
    pub async fn push(
        &self,
        tag: &str,
        [config, layer]: [(&str, &[u8]); 2],
        annotations: BTreeMap<String, String>,
    ) -> Result<(), Error> {
        let manifest = Manifest {
            schema_version: 2,
            media_type: Some(MANIFEST.into()),
            layers: vec![self.upload(layer).await?],
            config: Some(self.upload(config).await?),
            annotations: Some(annotations),
        };
        let body =
            serde_json::to_vec(&manifest).map_err(|cause| Error::failed(Code::Bug, cause))?;
        let request = self.client.put(self.url(&format!("manifests/{tag}"))?);
        let request = request.header(header::CONTENT_TYPE, MANIFEST).body(body);
        self.success(self.soon(self.send(request)).await?).await.map(drop)
    }

    /// Uploads a blob. It tries one request first, since several large registries reject chunks.
    async fn upload(&self, (media_type, bytes): (&str, &[u8])) -> Result<Descriptor, Error> {
        let size = bytes.len() as u64;
        let blob = Descriptor { media_type: media_type.into(), digest: digest(bytes), size };
        let with_body = |method, url, body: &[u8]| {
            let request =
                self.uploader.request(method, url).header(header::CONTENT_LENGTH, body.len());
            request.header(header::CONTENT_TYPE, "application/octet-stream").body(body.to_vec())
        };
        let begin = async || {
            let request = with_body(Method::POST, self.url("blobs/uploads/")?, &[]);
            self.next_place(self.soon(self.send(request)).await?).await
        };
        let finish = async |mut url: Url, rest: &[u8]| {
            url.query_pairs_mut().append_pair("digest", &blob.digest);
            self.send(with_body(Method::PUT, url, rest)).await
        };
        let mut response = finish(begin().await?, bytes).await?;
        let refusals = [StatusCode::PAYLOAD_TOO_LARGE, StatusCode::RANGE_NOT_SATISFIABLE];
        if refusals.contains(&response.status()) {
            let mut url = begin().await?;
            for (chunk, start) in bytes.chunks(CHUNK_BYTES).zip((0..).step_by(CHUNK_BYTES)) {
                let range = format!("{start}-{}", start + chunk.len() - 1);
                let request =
                    with_body(Method::PATCH, url, chunk).header(header::CONTENT_RANGE, range);
                url = self.next_place(self.send(request).await?).await?;
            }
            response = finish(url, &[]).await?;
        }
        self.success(response).await?;
        Ok(blob)
    }

    /// Returns the URL at which an upload continues, from the `Location` header.
    async fn next_place(&self, response: Response) -> Result<Url, Error> {
        let response = self.success(response).await?;
        let place = response.headers().get(header::LOCATION).and_then(|it| it.to_str().ok());
        let url = place.and_then(|place| response.url().join(place).ok());
        url.ok_or_else(|| unreachable(self.location, "its reply has no upload location"))
    }

    fn url(&self, path: &str) -> Result<Url, Error> {
        self.base.join(path).map_err(|why| unreachable(self.location, why))
    }

    /// Returns the response's body, or `None` for a 404.
    async fn fetch(&self, request: RequestBuilder) -> Result<Option<Vec<u8>>, Error> {
        self.soon(async {
            match self.send(request).await? {
                missing if missing.status() == StatusCode::NOT_FOUND => Ok(None),
                response => self.body(self.success(response).await?).await.map(Some),
            }
        })
        .await
    }

    /// Sends a request, and retries with a login if challenged. Other hosts get no credentials.
    async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let failed = |cause: reqwest::Error| unreachable(self.location, root_cause(&cause));
        let (client, request) = request.build_split();
        let request = request.map_err(failed)?;
        let is_own = |url: &Url| url.origin() == self.base.origin();
        let attempt = async || {
            let copy =
                request.try_clone().ok_or(Error::failed(Code::Bug, "the request is a stream"))?;
            let copy = RequestBuilder::from_parts(client.clone(), copy);
            let authorization = self.authorization.lock().clone().filter(|_| is_own(request.url()));
            let copy = match authorization {
                Some(Authorization::Bearer(token)) => copy.bearer_auth(token),
                Some(Authorization::Basic) => self.with_login(copy),
                None => copy,
            };
            copy.send().await.map_err(failed)
        };
        let response = attempt().await?;
        if response.status() != StatusCode::UNAUTHORIZED || !is_own(response.url()) {
            return Ok(response);
        }
        let challenge =
            response.headers().get(header::WWW_AUTHENTICATE).and_then(|it| it.to_str().ok());
        let authorization = self.answer(challenge.unwrap_or_default()).await?;
        *self.authorization.lock() = Some(authorization);
        attempt().await
    }

    fn with_login(&self, request: RequestBuilder) -> RequestBuilder {
        let Some((user, password)) = &self.login else { return request };
        request.basic_auth(user, Some(password))
    }

    /// Answers a challenge with Docker's token authentication, or else with Basic authentication.
    async fn answer(&self, challenge: &str) -> Result<Authorization, Error> {
        let challenges = http_auth::parse_challenges(challenge).unwrap_or_default();
        let bearer = challenges.iter().find(|it| it.scheme.eq_ignore_ascii_case("bearer"));
        let Some(bearer) = bearer else { return Ok(Authorization::Basic) };
        let field = |name: &str| {
            let found = bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let mut realm = self.url(&field("realm").unwrap_or_default())?;
        let scopes = field("scope")
            .unwrap_or(format!("repository:{}:pull", self.location.reference.repository()));
        realm.query_pairs_mut().extend_pairs(field("service").map(|service| ("service", service)));
        realm.query_pairs_mut().extend_pairs(scopes.split(' ').map(|scope| ("scope", scope)));
        let response = self.with_login(self.client.get(realm)).send().await;
        let response = response.map_err(|cause| unreachable(self.location, root_cause(&cause)))?;
        let granted: Value = self.parse(&self.body(self.success(response).await?).await?)?;
        let token = granted["token"].as_str().or(granted["access_token"].as_str());
        Ok(Authorization::Bearer(token.unwrap_or_default().into()))
    }

    async fn success(&self, response: Response) -> Result<Response, Error> {
        let (status, registry) = (response.status(), self.location.reference.registry());
        if status.is_success() {
            return Ok(response);
        } else if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let why = format!("{registry} denied you access to {}", self.location);
            let hint = format!("cas uses Docker's credentials: docker login {registry}");
            return Err(Error::failed(Code::Unauthorised, why).hint(hint));
        }
        let said: Value =
            serde_json::from_slice(&self.soon(self.body(response)).await?).unwrap_or_default();
        let words = said["errors"][0]["message"].as_str().map(|it| format!(": {it:.400}"));
        Err(unreachable(self.location, format!("it answers {status}{}", words.unwrap_or_default())))
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, Error> {
        let (mut bytes, failed) =
            (Vec::new(), |cause| unreachable(self.location, root_cause(&cause)));
        while let Some(piece) = response.chunk().await.map_err(failed)? {
            bytes.extend(piece);
            if bytes.len() > MAX_REPLY_BYTES {
                let what = format!("the reply of {}", self.location);
                return Err(disk::too_large(what, MAX_REPLY_BYTES));
            }
        }
        Ok(bytes)
    }

    fn parse<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, Error> {
        serde_json::from_slice(bytes)
            .map_err(|_| unreachable(self.location, "its reply is not that of an OCI registry"))
    }

    fn verify(&self, bytes: &[u8], expected: Option<&str>) -> Result<(), Error> {
        if expected.is_none_or(|expected| expected == digest(bytes)) {
            return Ok(());
        }
        let why = format!("{} sent data that does not match its digest", self.location);
        Err(Error::failed(Code::Download, why))
    }

    async fn soon<T>(&self, answer: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let why = format!("its answer has not ended after {} s", REPLY_TIME.as_secs());
        let timed = tokio::time::timeout(REPLY_TIME, answer).await;
        timed.map_err(|_| unreachable(self.location, why))?
    }
}

/// Whether `host` uses plain HTTP. As in Docker, only a registry on this machine may do so.
async fn speaks_plain_http(registry: &PluginRegistry, host: &str) -> Result<bool, Error> {
    let Ok(url) = Url::parse(&format!("http://{host}/v2/")) else { return Ok(false) };
    if !cas_policy::is_loopback(&url) {
        return Ok(false);
    }
    let client = https::client(registry, true)?
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .build();
    let answer = async { client?.get(url).send().await }.await;
    // A TLS server answers plain HTTP with 400, if it answers at all.
    Ok(answer.is_ok_and(|answer| answer.status() != StatusCode::BAD_REQUEST))
}

/// The user name and the password that `docker login` has stored.
fn login(registry: &str) -> Result<Option<(String, String)>, Error> {
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    // `docker_credential` looks only in `HOME`, which Windows lacks, so find the file here.
    let folder = std::env::var_os("DOCKER_CONFIG").map(std::path::PathBuf::from);
    let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let text = folder.map(|it| disk::read_text(&it.join("config.json"), MAX_REPLY_BYTES));
    let Some(Ok(text)) = text else { return Ok(None) };
    match docker_credential::get_credential_from_reader(text.as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(Some((user, password))),
        Ok(DockerCredential::IdentityToken(_)) => {
            let why = format!("Docker has only an identity token for {registry}");
            let hint = "Log in with a user name and a password or an access token.";
            Err(Error::usage(Code::Credentials, why).hint(hint))
        }
        Err(CredentialRetrievalError::CredentialDecodingError) => {
            let why = format!("Docker's credentials for {registry} are damaged");
            Err(Error::usage(Code::Credentials, why))
        }
        // A credential helper fails for an unknown registry, and public ones need no login.
        Err(_) => Ok(None),
    }
}
