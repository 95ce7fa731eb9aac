//! Our logins: what they must not disturb, and the ssh set-ups that they meet.
