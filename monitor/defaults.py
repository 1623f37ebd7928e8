"""What the daemon and its clients agree on unless told otherwise."""

LISTEN = "127.0.0.1:9464"
TOKEN_VARIABLE = "DRIFTKEEL_TOKEN"
READ_TOKEN_VARIABLE = "DRIFTKEEL_READ_TOKEN"
WATCH_DATA_DIR = "driftkeel-data"
