"""Where the console listens, and for whom."""

from dataclasses import dataclass

from yarl import URL


@dataclass(frozen=True)
class ConsoleOptions:
    address: str = "127.0.0.1"
    port: int = 9080
    allowed_hosts: tuple[str, ...] = ()
    """Names under which it may be asked, besides `localhost` and IP addresses."""

    @property
    def url(self) -> str:
        return str(URL.build(scheme="http", host=self.address, port=self.port, path="/"))
