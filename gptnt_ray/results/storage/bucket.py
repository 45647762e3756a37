"""The objects under one S3 prefix."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import NamedTuple

from gptnt_ray.config.errors import InputError, needing
from gptnt_ray.config.secrets import hide
from gptnt_ray.system.writing import replacing

CONNECTIONS = 16
_ATTEMPTS, _CONNECTING_S, _ANSWERING_S = 3, 5, 20
_BY_CODE: dict[str, type[OSError]] = {
    "NoSuchKey": FileNotFoundError,
    "404": FileNotFoundError,  # the reply to a HEAD has no body to hold a code
    "PreconditionFailed": FileExistsError,
    "ConditionalRequestConflict": FileExistsError,
    "RequestTimeout": OSError,
}
_MAY_PASS = (408, 429)


def is_plain(name: str) -> bool:
    """Say whether a name is that of a file in one directory, and not of a draft or of a place elsewhere."""
    return bool(name) and not name.startswith(".") and not {"/", "\\"} & set(name)


class StoredObject(NamedTuple):
    """An object as it was read. Its age is by the store's own clock."""

    content: bytes
    version: str
    age_s: float


class Bucket:
    """Reads and writes objects by their names under a prefix.

    A missing object raises FileNotFoundError, and an unmet condition FileExistsError. Any other fault that may pass
    is an OSError, and one that the user must mend an InputError.
    """

    def __init__(self, bucket: str, prefix: str) -> None:
        self.url = f"s3://{bucket}/{prefix}".rstrip("/")
        self._bucket, self._prefix = bucket, prefix and f"{prefix}/"
        with needing("boto3", f"{self.url}: object storage"):
            from boto3 import Session
            from botocore.config import Config
        config = Config(
            connect_timeout=_CONNECTING_S,
            read_timeout=_ANSWERING_S,
            retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
            max_pool_connections=CONNECTIONS + 1,  # one is for the lease
        )
        with self._faults():
            self._client = Session().client("s3", config=config)
        self.endpoint: str = self._client.meta.endpoint_url

    def versions(self, directory: str) -> dict[str, str]:
        """List the objects in a directory, which is empty or ends in a slash, but not drafts or those further down."""
        where = {"Bucket": self._bucket, "Prefix": self._prefix + directory, "Delimiter": "/"}
        with self._faults():
            pages = self._client.get_paginator("list_objects_v2").paginate(**where)
            objects = (each for page in pages for each in page.get("Contents", ()))
            found = {each["Key"].removeprefix(self._prefix): each["ETag"] for each in objects}
        return {name: version for name, version in found.items() if is_plain(name.removeprefix(directory))}

    def version(self, name: str) -> str | None:
        """Give an object's version, if it is there."""
        with suppress(FileNotFoundError), self._faults():
            return str(self._client.head_object(Bucket=self._bucket, Key=self._prefix + name)["ETag"])
        return None

    def read(self, name: str) -> StoredObject:
        """Read a small object."""
        with self._faults():
            reply = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            now = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"])
            return StoredObject(reply["Body"].read(), reply["ETag"], (now - reply["LastModified"]).total_seconds())

    def download(self, name: str, path: Path) -> str:
        """Put an object in the place of a file, and give its version."""
        with self._faults():
            reply = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            with closing(reply["Body"]) as body, replacing(path) as draft, draft.open("wb") as file:
                shutil.copyfileobj(body, file)
        return str(reply["ETag"])

    def write(self, name: str, content: bytes, replaces: str | None) -> str:
        """Write an object if it still has the version `replaces`, or is still missing. Give its new version."""
        condition = {"IfMatch": replaces} if replaces else {"IfNoneMatch": "*"}
        with self._faults():
            reply = self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=content, **condition)
        return str(reply["ETag"])

    def delete(self, name: str) -> None:
        """Delete an object, if it is there."""
        with self._faults():
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + name)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        from botocore import exceptions

        bad_settings = exceptions.ParamValidationError, exceptions.PartialCredentialsError, exceptions.ProfileNotFound
        try:
            yield
        except exceptions.ClientError as error:
            code, status = error.response["Error"].get("Code"), error.response["ResponseMetadata"]["HTTPStatusCode"]
            problem = hide(f"{self.url}: {error.response['Error'].get('Message') or status} ({code})")
            if code in _BY_CODE or status >= 500 or status in _MAY_PASS:
                raise _BY_CODE.get(code, OSError)(problem) from None
            raise InputError(problem) from None
        except exceptions.NoCredentialsError:
            advice = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            raise InputError(f"{self.url}: there are no credentials. {advice}") from None
        except (*bad_settings, ValueError) as error:
            raise InputError(hide(f"{self.url}: {error}")) from None
        except exceptions.BotoCoreError as error:
            raise OSError(hide(f"{self.url}: {error}")) from None
