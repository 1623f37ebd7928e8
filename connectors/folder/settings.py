"""The settings of a watched folder."""

from typing import Literal

from pydantic import Field

from driftkeel.connectors.secrets import ConfigPath
from driftkeel.connectors.source_settings import SourceSettings


class FolderSettings(SourceSettings):
    source_class = "driftkeel.connectors.folder.source:FolderSource"
    kind: Literal["folder"] = "folder"
    path: ConfigPath  # a folder, a glob or an s3:// address
    settle: float = Field(2.0, ge=0, le=86_400)  # seconds for which a file must not have changed
