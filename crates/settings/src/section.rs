//! Declaring a struct and its keys at once, so that the two cannot drift apart.

use crate::{Bytes, Key, Kind, Nanos, Settings, Value};

/// A struct whose fields are the keys under one prefix. Write one with [`section!`](crate::section).
pub trait Section: Sized {
    /// The prefix under which the keys usually stand, such as `wal.mmap`.
    const PREFIX: &'static str;

    /// The keys under another prefix, for a section that occurs twice.
    fn keys_under(prefix: &str) -> Vec<Key>;

    /// The values under another prefix.
    fn read_under(prefix: &str, settings: &Settings) -> Self;

    /// The keys.
    fn keys() -> Vec<Key> {
        Self::keys_under(Self::PREFIX)
    }

    /// The values, with defaults for those that are absent.
    fn read(settings: &Settings) -> Self {
        Self::read_under(Self::PREFIX, settings)
    }
}

/// A type that a [`Section`]'s field can have. `Option<T>` is `None` for `auto`.
pub trait Setting: Sized {
    /// The kind of value, and whether `auto` is allowed too.
    fn kind() -> (Kind, bool);

    /// Converts a value of that kind.
    fn from_value(value: &Value) -> Option<Self>;

    /// The value of `key`, or its default.
    ///
    /// # Panics
    ///
    /// If the stored value did not come from this key.
    fn read(key: &Key, settings: &Settings) -> Self {
        let value = settings.get(key.name()).unwrap_or(key.default());
        Self::from_value(value).unwrap_or_else(|| panic!("{} cannot be {value}", key.name()))
    }
}

macro_rules! setting {
    ($($type:ty: $kind:ident, |$inner:ident| $convert:expr;)*) => {$(
        impl Setting for $type {
            fn kind() -> (Kind, bool) {
                (Kind::$kind, false)
            }

            fn from_value(value: &Value) -> Option<Self> {
                if let Value::$kind($inner) = value { $convert } else { None }
            }
        }
    )*};
}

setting! {
    bool: Bool, |on| Some(*on);
    u64: Count, |count| Some(*count);
    u32: Count, |count| (*count).try_into().ok();
    usize: Count, |count| (*count).try_into().ok();
    f64: Number, |number| Some(*number);
    Bytes: Size, |size| Some(*size);
    Nanos: Time, |time| Some(*time);
    String: Text, |text| Some(text.clone());
    Vec<u64>: List, |items| Some(items.clone());
}

impl<T: Setting> Setting for Option<T> {
    fn kind() -> (Kind, bool) {
        (T::kind().0, true)
    }

    fn from_value(value: &Value) -> Option<Self> {
        if *value == Value::Auto { Some(None) } else { T::from_value(value).map(Some) }
    }
}

/// Declares a struct and implements [`Section`] and `Default` for it.
///
/// Each field is a key: its doc comment is the help text, and its default and optional limits are
/// written as a user would write them. The crate's front page has an example. A cost's default is
/// the name of a [`CostFile`](crate::CostFile) instead.
///
/// A key that has an effect only under some [condition](crate::condition) ends in `, when CONDITION`.
/// A line `when CONDITION;` before the first field holds for all of them. A registered strategy's
/// keys need not name their strategy.
#[macro_export]
macro_rules! section {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident in $prefix:literal {
            $(when $shared:expr;)?
            $(
                $(#[doc = $help:literal])+
                $field:ident: $type:ty = $default:expr
                    $(, within $low:literal to $high:literal)?
                    $(, when $condition:expr)?;
            )+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        $vis struct $name {
            $($(#[doc = $help])+ $vis $field: $type,)+
        }

        impl $crate::Section for $name {
            const PREFIX: &'static str = $prefix;

            fn keys_under(prefix: &str) -> Vec<$crate::Key> {
                let keys = [$({
                    let declared = concat!($prefix, ".", stringify!($field));
                    let default = $crate::GivesDefault::default_of(&$default, declared);
                    $crate::Key::new(
                        format!("{prefix}.{}", stringify!($field)),
                        concat!($($help),+),
                        <$type as $crate::Setting>::kind(),
                        &default.text,
                        None$(.or(Some(($low, $high))))?,
                    )
                    .with_origin(default.origin)
                    $(.only_when($crate::Condition::under($condition, prefix)))?
                }),+];
                let shared = $crate::Condition::ALWAYS $(& $crate::Condition::under($shared, prefix))?;
                keys.into_iter().map(|key| key.only_when(shared.clone())).collect()
            }

            fn read_under(prefix: &str, settings: &$crate::Settings) -> Self {
                // A point of a sweep has every value, and declaring the keys would be most of the work.
                let keys = ::std::cell::LazyCell::new(|| Self::keys_under(prefix));
                Self {$(
                    $field: {
                        let name = [prefix, ".", stringify!($field)].concat();
                        settings.get(&name).and_then($crate::Setting::from_value).unwrap_or_else(|| {
                            let key = keys.iter().find(|key| key.name() == name);
                            $crate::Setting::read(key.expect("a key a field"), settings)
                        })
                    },
                )+}
            }
        }

        impl Default for $name {
            fn default() -> Self {
                $crate::Section::read(&$crate::Settings::default())
            }
        }
    };
}

/// Declares an enum that a [`Section`]'s field can have, with the name that users write for each variant.
#[macro_export]
macro_rules! choice {
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        $vis enum $name { $($(#[$doc])* $variant,)+ }

        impl $crate::Setting for $name {
            fn kind() -> ($crate::Kind, bool) {
                ($crate::Kind::Choice(vec![$($text.to_owned()),+]), false)
            }

            fn from_value(value: &$crate::Value) -> Option<Self> {
                let $crate::Value::Text(text) = value else { return None };
                match text.as_str() {
                    $($text => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $text,)+ })
            }
        }
    };
}
