//! Teams, their tasks and their mail.
