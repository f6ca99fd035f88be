//! Avro enums.

/// Declares an enum with a last symbol `Unknown`, which stands for any symbol that a newer writer adds.
/// `Display` prints the symbol and `FromStr` reads it in any letter case.
macro_rules! symbols {
    ($(#[$doc:meta])* $name:ident { $($symbol:ident),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, strum::Display, strum::EnumString, strum::IntoStaticStr)]
        #[strum(ascii_case_insensitive)]
        pub enum $name {
            $($symbol,)+
            #[default]
            #[serde(other)]
            Unknown,
        }

        impl $name {
            /// Every symbol but `Unknown`.
            pub const KNOWN: &[Self] = &[$(Self::$symbol),+];

            pub fn as_str(self) -> &'static str {
                self.into()
            }
        }
    };
}

pub(crate) use symbols;
