//! The words that programs write themselves, and what each says about the text after it.

use std::ops::BitOr;
use std::sync::LazyLock;

use hashbrown::HashMap;
use serde::Deserialize;

use super::shapes::is_capitalised;
use super::template::Template;

/// What a catalogue says about the messages of its product. Words are separated by spaces, in any letter case.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wording {
    pub words: String,
    /// A number after one of these is the system's own.
    pub ids: String,
    /// A number before one of these is.
    pub units: String,
    /// A name follows.
    pub names: String,
    /// A user's value follows, after `=` or `:`.
    pub values: String,
    pub templates: Vec<Template>,
}

/// What a word says about its neighbours. A word may have several roles.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Roles(u32);

impl Roles {
    pub const NONE: Self = Self(0);
    /// A number of any length may follow.
    pub const ID: Self = Self(1);
    /// A short number may follow.
    pub const COUNT: Self = Self(1 << 1);
    pub const UNIT: Self = Self(1 << 2);
    pub const NAME: Self = Self(1 << 3);
    pub const HOST: Self = Self(1 << 4);
    /// A string in quotes after it is another message.
    pub const MESSAGE: Self = Self(1 << 5);
    /// As the key of a log field, it holds the system's own words.
    pub const DESCRIPTION: Self = Self(1 << 6);
    pub const VALUE: Self = Self(1 << 7);
    /// As part of the key of a log field, it marks a secret or noise.
    pub const WITHHELD: Self = Self(1 << 8);
    /// It passes on what the word before it said about numbers and hosts, as in `from store 1 to 4`.
    pub const LINK: Self = Self(1 << 9);
    /// It passes on all that the word before it said, as in `table name` and `store id`.
    pub const SUFFIX: Self = Self(1 << 10);
    /// A statement may begin here.
    pub const SQL: Self = Self(1 << 11);
    /// As the key of a log field, it holds a statement.
    pub const STATEMENT: Self = Self(1 << 12);
    /// A template begins with it.
    pub const OPENING: Self = Self(1 << 13);
    /// Within a statement, a table follows.
    pub const TABLE: Self = Self(1 << 14);
    pub const DIGEST: Self = Self(1 << 15);
    /// With a capital, it is more likely someone's name.
    pub const PERSON: Self = Self(1 << 16);
    /// In the name of a field, what precedes it is what the field holds, as in `handleInIndex`.
    pub const QUALIFIER: Self = Self(1 << 17);

    pub fn has(self, any: Self) -> bool {
        self.0 & any.0 != 0
    }

    pub fn only(self, kept: Self) -> Self {
        Self(self.0 & kept.0)
    }

    /// What holds after a word that has these roles, if `before` held before it.
    pub fn after(self, before: Self) -> Self {
        if self.has(Self::SUFFIX) {
            before | Self::SUFFIX
        } else if self.has(Self::LINK) {
            before.only(Self::ID | Self::COUNT | Self::HOST) | self
        } else {
            self
        }
    }
}

impl BitOr for Roles {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

const GENERAL: [(Roles, &str); 17] = [
    (Roles::NONE, include_str!("words.txt")),
    (
        Roles::ID,
        "conn connection session job task table index schema column partition member node lease server cluster process \
        pid thread goroutine request timestamp revision version offset seq size bytes keys rows count cnt total usage \
        used capacity available limit quota threshold memory mem rss vm length len ms ns",
    ),
    (
        Roles::COUNT,
        "error err errno code status signal port line row position retry attempt level exit max min num ratio percent \
        timeout interval duration elapsed cost delay lag score weight cpu concurrency depth tick fault expect expected",
    ),
    (Roles::UNIT, "ns us ms s seconds minutes b kb mb gb tb kib mib gib tib bytes keys rows files entries times log"),
    (Roles::NAME, "table column col index database db schema partition view constraint variable function topic"),
    (Roles::HOST, "addr address host hostname endpoint url uri instance tcp udp lookup"),
    (Roles::MESSAGE, "err error cause reason msg message desc description details other state"),
    (
        Roles::DESCRIPTION,
        "type kind mode status code tag path dir file location signal version job category command cmd role source \
        scheduler worker thread component stats",
    ),
    (
        Roles::VALUE,
        "key keys value val row args argument params data range columns user username account customer alias \
        email phone mobile card",
    ),
    (
        Roles::WITHHELD,
        "password passwd pwd secret token credential auth authorization cookie dsn stack backtrace verbose",
    ),
    (Roles::LINK, "is was of to from at and"),
    (Roles::SUFFIX, "id name"),
    (Roles::SQL, "select insert replace update delete create alter set call where values sql query stmt statement"),
    (Roles::STATEMENT, "sql query stmt statement"),
    (Roles::TABLE, "from into update join"),
    (
        Roles::PERSON,
        "arch best board brand branch burn cable carry chan chance chip colon cross dare day deep don downing early echo \
        fair fall fan fielding flood gate gauge good grant guard hand harding harm haven he holder hook hope hung judge \
        link little long low major mark marshal max may min minor page park power rand ring roll rush said \
        short singleton small strong till wally way week well will worth",
    ),
    (Roles::QUALIFIER, "in of for"),
];

/// What Go and Rust say when they panic.
const GENERAL_TEMPLATES: [&str; 2] = ["out of range [", "on an `Err` value: "];

const PREFIXES: [&str; 5] = ["un", "non", "re", "pre", "sub"];
/// Endings by which a word is known from its stem, each with what it took the place of.
const ENDINGS: [(&str, &str); 10] = [
    ("s", ""),
    ("es", ""),
    ("ies", "y"),
    ("ed", ""),
    ("ed", "e"),
    ("ied", "y"),
    ("ing", ""),
    ("ing", "e"),
    ("ings", ""),
    ("ly", ""),
];

/// The general words and those of a catalogue.
#[derive(Debug)]
pub struct Vocabulary {
    words: HashMap<u128, Roles>,
    /// By their first word.
    templates: HashMap<u128, Vec<Template>>,
}

/// What the parts of a word such as `txnStartTS` or `store-id` come to.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Word {
    pub is_known: bool,
    /// A template begins with it.
    pub is_opening: bool,
    pub any: Roles,
    /// What holds for the text after it.
    pub label: Roles,
}

impl Vocabulary {
    pub fn new<'a>(wordings: impl IntoIterator<Item = &'a Wording>) -> Self {
        let mut vocabulary = Self { words: HashMap::with_capacity(4096), templates: HashMap::new() };
        GENERAL.iter().for_each(|&(roles, words)| vocabulary.add(words, roles));
        vocabulary.add("digest", Roles::DIGEST);
        for template in GENERAL_TEMPLATES {
            vocabulary.add_template(String::from(template).try_into().expect("the template is valid"));
        }
        for wording in wordings {
            vocabulary.add(&wording.words, Roles::NONE);
            vocabulary.add(&wording.ids, Roles::ID);
            vocabulary.add(&wording.units, Roles::UNIT);
            vocabulary.add(&wording.names, Roles::NAME);
            vocabulary.add(&wording.values, Roles::VALUE);
            wording.templates.iter().for_each(|template| vocabulary.add_template(template.clone()));
        }
        // Of two templates that begin alike, the one that says where its value ends is tried first.
        for alike in vocabulary.templates.values_mut() {
            alike.sort_by_key(|template| template.closing.as_deref() == Some(""));
        }
        vocabulary
    }

    /// For a caller that has no catalogue.
    pub fn general() -> &'static Self {
        static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::new([]));
        &VOCABULARY
    }

    /// A role holds for a word's plural too, but not for its other forms: `stores 1 and 2`, but `stored 774411`.
    fn add(&mut self, words: &str, roles: Roles) {
        for word in words.split_whitespace() {
            let has_plural = roles != Roles::NONE && word.len() > 1 && !roles.has(Roles::LINK | Roles::QUALIFIER);
            let plural = has_plural.then(|| format!("{word}s"));
            for form in [word].into_iter().chain(plural.as_deref()) {
                let known = self.words.entry(key(form.bytes())).or_default();
                *known = *known | roles;
            }
        }
    }

    fn add_template(&mut self, template: Template) {
        let first = first_key(&template.opening);
        let roles = self.words.entry(first).or_default();
        *roles = *roles | Roles::OPENING;
        self.templates.entry(first).or_default().push(template);
    }

    pub(super) fn templates(&self, first_word: &str) -> &[Template] {
        self.templates.get(&first_key(first_word)).map_or(&[], Vec::as_slice)
    }

    /// `None` for a word that is not known.
    #[inline]
    pub(super) fn roles(&self, word: &str) -> Option<Roles> {
        let listed = self.words.get(&key(word.bytes())).copied();
        listed.or_else(|| (word.len() == 1 || self.has_stem(word.as_bytes())).then_some(Roles::NONE))
    }

    fn has_stem(&self, word: &[u8]) -> bool {
        let is_listed = |stem: &[u8], end: &str| {
            stem.len() + end.len() >= 3 && self.words.contains_key(&key(stem.iter().copied().chain(end.bytes())))
        };
        let is_inflected = |word: &[u8]| {
            ENDINGS.iter().any(|(ending, replaced)| {
                let (stem, end) = word.split_at(word.len().saturating_sub(ending.len()));
                // `James` is no plural of `jam`.
                let fits = || *ending != "es" || stem.last().is_some_and(|last| b"sxzho".contains(&(last | 0x20)));
                end.eq_ignore_ascii_case(ending.as_bytes()) && fits() && is_listed(stem, replaced)
            })
        };
        is_inflected(word)
            || PREFIXES.iter().any(|prefix| {
                let (start, stem) = word.split_at(prefix.len().min(word.len()));
                start.eq_ignore_ascii_case(prefix.as_bytes()) && (is_listed(stem, "") || is_inflected(stem))
            })
    }

    /// A word is known if all its parts are. Digits in it must be few, or stand beside a part that explains them.
    #[inline]
    pub(super) fn word(&self, text: &str, before: Roles) -> Word {
        // Most have one part. A few others are known only whole: `x509`, `RocksDB`, `gRPC`.
        match self.words.get(&key(text.bytes())) {
            Some(&roles) => {
                let is_known = !(roles.has(Roles::PERSON) && is_capitalised(text));
                Word { is_known, is_opening: roles.has(Roles::OPENING), any: roles, label: roles.after(before) }
            }
            None => self.compound(text, before),
        }
    }

    fn compound(&self, text: &str, before: Roles) -> Word {
        let mut word = Word { is_known: text.is_ascii() && !text.contains(['@', '%', '+']), ..Word::default() };
        let (mut label, mut has_letters, mut short_numbers, mut needs_unit) = (before, false, 0, false);
        let (mut is_person, mut is_qualified) = (true, false);
        for part in parts(text) {
            if part.as_bytes()[0].is_ascii_digit() {
                word.is_known &= !needs_unit;
                needs_unit = part.len() > 2 && !(has_letters && label.has(Roles::ID));
                short_numbers += 1;
                continue;
            }
            let roles = self.roles(part);
            word.is_known &= roles.is_some_and(|roles| !needs_unit || (roles.has(Roles::UNIT) && part.len() > 1));
            let roles = roles.unwrap_or_default();
            word.is_opening |= !has_letters && roles.has(Roles::OPENING);
            // `max-days` is a setting.
            is_person &=
                part.len() == 1 || (roles.has(Roles::PERSON) && (is_capitalised(part) || !roles.has(Roles::COUNT)));
            is_qualified |= roles.has(Roles::QUALIFIER) && label.has(Roles::VALUE);
            label = if is_qualified { label } else { roles.after(label) };
            (word.any, has_letters, needs_unit) = (word.any | roles, true, false);
        }
        word.is_known &=
            has_letters && !needs_unit && short_numbers <= 3 && !(is_person && word.any.has(Roles::PERSON));
        word.label = if has_letters { label } else { Roles::NONE };
        word
    }
}

/// A word in lower case as a number, which is quicker to hash and compare. Past 16 bytes it wraps around.
#[inline]
fn key(word: impl Iterator<Item = u8>) -> u128 {
    word.fold(0, |key: u128, byte| key.rotate_left(8) ^ u128::from(byte | 0x20))
}

fn first_key(text: &str) -> u128 {
    key(parts(text).next().unwrap_or_default().bytes())
}

/// The runs of ASCII letters and of digits, split where a capital begins a word: `txn`, `Start`, `TS`.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let run =
            |from: usize, test: fn(&u8) -> bool| from + bytes[from..].iter().take_while(|byte| test(byte)).count();
        let start = run(at, |byte| !byte.is_ascii_alphanumeric());
        at = if bytes.get(start)?.is_ascii_digit() {
            run(start, u8::is_ascii_digit)
        } else {
            let capitals = run(start, u8::is_ascii_uppercase);
            let end = run(capitals, u8::is_ascii_lowercase);
            // The last capital of `SQLError` begins the next word, but that of `IDs` does not.
            let begins_next = capitals > start + 1 && end > capitals && &bytes[capitals..end] != b"s";
            if begins_next { capitals - 1 } else { end }
        };
        Some(&text[start..at])
    })
}
