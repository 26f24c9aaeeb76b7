"""The types that users see: spec, formatter, record, chat, battle and leaderboard row. No I/O."""
