//! The compiler's behaviour, a file for each part of it.

mod shrinking;
mod support;
