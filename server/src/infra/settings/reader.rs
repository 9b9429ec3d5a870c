//! Layers the sources of settings, and reads values out of them with errors that name the setting.

use std::{fmt::Display, ops::RangeInclusive, path::Path, time::Duration};

use anyhow::{Result, anyhow};
use config::{Config, Environment, File, FileFormat};
use humantime::{format_duration, parse_duration};
use serde::{Deserialize, de::DeserializeOwned};

const DEFAULTS: &str = include_str!("../../../defaults.toml");
const PREFIX: &str = "DOORBUSTER_";
/// Variables that are not settings: the command line's own, and those that Kubernetes sets for a
/// service named `doorbuster`.
const OTHER_VARIABLES: [&str; 5] = ["CONFIG", "DATA_DIR", "UI", "SERVICE_", "PORT"];
/// It is matched whole, since `log_format` is a setting.
const LOG_FILTER: &str = "LOG";

/// Where settings come from, weakest first.
#[derive(Default)]
pub struct Sources<'a> {
    pub defaults: Vec<(&'static str, String)>,
    pub file: Option<&'a Path>,
    pub variables: Vec<(String, String)>,
    pub overrides: Vec<(&'static str, String)>,
}

/// Hands out each given value once, so that what is left over is misspelt.
pub struct Reader(config::Map<String, config::Value>);

impl Reader {
    pub fn new(sources: Sources) -> Result<Self> {
        let is_setting = |(name, value): &(String, String)| {
            name.strip_prefix(PREFIX)
                .is_some_and(|name| name != LOG_FILTER && !OTHER_VARIABLES.iter().any(|other| name.starts_with(other)))
                && !is_service_variable(name, value)
        };
        let variables = sources.variables.into_iter().filter(is_setting).collect();
        let layer = |values: Vec<(&str, String)>| {
            values
                .into_iter()
                .try_fold(Config::builder(), |layer, (name, value)| layer.set_override(name, value))?
                .build()
        };
        let config = Config::builder()
            .add_source(File::from_str(DEFAULTS, FileFormat::Toml))
            .add_source(layer(sources.defaults)?)
            .add_source(Vec::from_iter(sources.file.map(|path| File::from(path).format(FileFormat::Toml))))
            .add_source(Environment::with_prefix("DOORBUSTER").ignore_empty(true).source(Some(variables)))
            .add_source(layer(sources.overrides)?)
            .build()?;
        Ok(Self(config.try_deserialize()?))
    }

    pub fn value<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        let value = self.0.remove(name).ok_or_else(|| anyhow!("{} is missing", describe(name)))?;
        value.try_deserialize().map_err(|error| bad(name, error))
    }

    pub fn parsed<T, E: Display>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<T> {
        parsed(name, &self.value::<String>(name)?, parse)
    }

    /// An empty text stands for none.
    pub fn optional<T, E: Display>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>> {
        self.parsed(name, |text| (!text.is_empty()).then(|| parse(text)).transpose())
    }

    pub fn number<T: DeserializeOwned + PartialOrd + Display>(
        &mut self,
        name: &str,
        range: RangeInclusive<T>,
    ) -> Result<T> {
        let allowed = format!("it must be from {} to {}", range.start(), range.end());
        Some(self.value(name)?).filter(|number| range.contains(number)).ok_or_else(|| bad(name, allowed))
    }

    pub fn duration(&mut self, name: &str, seconds: RangeInclusive<u64>) -> Result<Duration> {
        let (least, most) = (Duration::from_secs(*seconds.start()), Duration::from_secs(*seconds.end()));
        let allowed = format!("it must be from {} to {}", format_duration(least), format_duration(most));
        Some(self.parsed(name, parse_duration)?)
            .filter(|time| (least..=most).contains(time))
            .ok_or_else(|| bad(name, allowed))
    }

    pub fn list(&mut self, name: &str) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "it must be a list of texts")]
        enum List {
            Items(Vec<String>),
            CommaSeparated(String),
        }
        let items = match self.value(name)? {
            List::Items(items) => items,
            List::CommaSeparated(items) => items.split(',').map(str::to_owned).collect(),
        };
        Ok(items.into_iter().filter(|item| !item.trim().is_empty()).collect())
    }

    pub fn each<T, E: Display>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Vec<T>> {
        self.list(name)?.iter().map(|item| parsed(name, item, &parse)).collect()
    }

    pub fn refuse_unknown(self) -> Result<()> {
        self.0.keys().next().map_or(Ok(()), |name| Err(anyhow!("{} does not exist", describe(name))))
    }
}

/// Whether this is a variable that Kubernetes sets for a Service, such as one named `doorbuster-redis`.
fn is_service_variable(name: &str, value: &str) -> bool {
    let is_protocol = |word: &str| ["tcp", "udp", "sctp"].contains(&word.to_lowercase().as_str());
    let words = Vec::from_iter(name.split('_'));
    match words[..] {
        [.., "SERVICE", "HOST"] => true,
        // It can be followed by the name of the port.
        _ if words.windows(2).any(|pair| pair == ["SERVICE", "PORT"]) => true,
        // With a plain number as its value, it is a user's attempt at a setting.
        [.., "PORT"] if value.split_once("://").is_some_and(|(scheme, _)| is_protocol(scheme)) => true,
        [.., "PORT", port, protocol, "PROTO" | "PORT" | "ADDR"] | [.., "PORT", port, protocol] => {
            port.parse::<u16>().is_ok() && is_protocol(protocol)
        }
        _ => false,
    }
}

pub fn parsed<T, E: Display>(name: &str, text: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<T> {
    parse(text.trim()).map_err(|error| bad(name, error))
}

pub fn describe(name: &str) -> String {
    format!("the setting `{name}` ({PREFIX}{})", name.to_uppercase())
}

fn bad(name: &str, cause: impl Display) -> anyhow::Error {
    anyhow!("{} is not valid: {cause}", describe(name))
}
