"""One party's end of mutual TLS. Each set of invitations has its own authority, whose key is thrown away."""

import ssl
import tempfile
from pathlib import Path

from pydantic import Field

from fedomics.study.toml import Table


class Credentials(Table):
    authority: str
    certificate: str
    key: str = Field(repr=False)

    def context(self, server: bool) -> ssl.SSLContext:
        """Trusts this run's authority alone. Raises `ssl.SSLError` if the credentials are damaged."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version, context.verify_mode = ssl.TLSVersion.TLSv1_3, ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=self.authority)
        with tempfile.TemporaryDirectory() as folder:  # ssl reads keys from files only
            Path(folder, "chain").write_text(f"{self.certificate}\n{self.key}\n")
            context.load_cert_chain(Path(folder, "chain"))
        return context
