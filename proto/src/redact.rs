//! Removes literals, secrets and personal data from users' text.
