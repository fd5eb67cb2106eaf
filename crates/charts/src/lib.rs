//! flushlab's figures and HTML report.
