import hashlib
import json


def digest(value: object) -> str:
    """GPTNT's content hash. Published digests depend on every detail of it."""
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=16).hexdigest()
