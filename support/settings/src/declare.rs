//! The macro that turns one declaration of a key into its flag, its place in a scenario file,
//! its default, its entry in a result and its part in `compare`.

use clap::{Arg, Args};

use crate::flags::parse_as;

/// What a key's value means for a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recorded {
    /// Runs that differ in it cannot be compared. This is the usual case.
    Workload,
    /// Runs may differ in its value, but not in whether they have one.
    Presence,
    /// A name, an address, or how a run is judged or placed. Runs may differ in it.
    Incidental,
    /// It is not in a result.
    Omitted,
}

pub struct Declaration {
    /// Of the field, with `_` where the key has `-`.
    pub field: &'static str,
    /// As it would be typed.
    pub default: Option<&'static str>,
    pub recorded: Recorded,
}

impl Declaration {
    pub fn key(&self) -> String {
        self.field.replace('_', "-")
    }
}

/// Each default goes through its flag's own parser.
pub fn defaults<K: Args>(declarations: &[Declaration]) -> K {
    let flags = declarations.iter().filter_map(|key| Some((key.key(), key.default?.to_owned())));
    parse_as(flags, "run").expect("a declared default is a valid value")
}

/// Adds a key's default to its help, unless the help describes it in its own words.
pub fn with_default(flag: Arg, declarations: &[Declaration]) -> Arg {
    let declared = declarations.iter().find(|key| flag.get_id() == key.field);
    match declared.and_then(|key| key.default).zip(flag.get_help()) {
        Some((default, help)) if !help.to_string().contains("[default:") => {
            let help = format!("{help} [default: {default}]");
            flag.help(help)
        }
        _ => flag,
    }
}

/// Declares groups of keys, each as `name: Type = "default" => Recorded`, where the last two parts
/// are optional. A `PathBuf` in a file counts from that file's folder.
///
/// For `struct Given => Settled` it makes two structs. `Given` is what one source says, with every
/// key optional. In `Settled`, a key that has a default is no longer an `Option`.
#[macro_export]
macro_rules! keys {
    ($($heading:literal struct $given:ident => $settled:ident {$(
        $(#[$attribute:meta])* $key:ident: $type:ty $(= $default:literal)? $(=> $recorded:ident)?,
    )*})*) => {$(
        #[derive(Debug, Clone, Default, PartialEq, clap::Args)]
        #[command(next_help_heading = $heading)]
        #[command(mut_args = |flag| $crate::declare::with_default(flag, $given::DECLARED))]
        pub struct $given {$(
            $(#[$attribute])*
            #[arg(long, allow_negative_numbers = true)]
            pub $key: Option<$type>,
        )*}

        #[derive(Debug, Clone)]
        pub struct $settled {$(
            pub $key: $crate::keys!(@type $type $(, $default)?),
        )*}

        impl $given {
            pub const DECLARED: &[$crate::declare::Declaration] = &[$(
                $crate::declare::Declaration {
                    field: stringify!($key),
                    default: $crate::keys!(@option $($default)?),
                    recorded: $crate::keys!(@recorded $($recorded)?),
                },
            )*];

            /// These keys, with `base` for the rest.
            pub fn over(self, base: Self) -> Self {
                Self {$( $key: self.$key.or(base.$key), )*}
            }

            pub fn gives(&self, key: &str) -> bool {
                let are_given = [$( self.$key.is_some(), )*];
                Self::DECLARED.iter().zip(are_given).any(|(declared, is_given)| is_given && declared.key() == key)
            }

            pub fn resolve_paths(&mut self, file: &std::path::Path) {
                $( $crate::KeyValue::resolve_path(&mut self.$key, file); )*
            }

            pub fn settle(self) -> $settled {
                let keys = self.over($crate::declare::defaults(Self::DECLARED));
                $settled {$( $key: $crate::keys!(@value keys.$key $(, $default)?), )*}
            }
        }

        impl $settled {
            /// The keys that go into a result, in the order of their declaration.
            pub fn recorded(&self) -> impl Iterator<Item = (String, serde_json::Value)> + use<> {
                let values = [$( $crate::KeyValue::to_json(&self.$key), )*];
                $given::DECLARED
                    .iter()
                    .zip(values)
                    .filter(|(key, _)| key.recorded != $crate::declare::Recorded::Omitted)
                    .map(|(key, value)| (key.key(), value))
            }
        }
    )*};
    (@type $type:ty) => { Option<$type> };
    (@type $type:ty, $default:literal) => { $type };
    (@value $value:expr) => { $value };
    (@value $value:expr, $default:literal) => { $value.expect("it was given its default") };
    (@option) => { None };
    (@option $default:literal) => { Some($default) };
    (@recorded) => { $crate::declare::Recorded::Workload };
    (@recorded $recorded:ident) => { $crate::declare::Recorded::$recorded };
}
