"""A real S3-compatible server, MinIO, with one bucket."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from mocks.ports import free_port

BUCKET = "bucket"
USER, SECRET = "made-up-user", "made-up-secret-0123456789"


class ObjectStore:
    def __init__(self, folder, host="127.0.0.1"):
        self._folder, self._address = folder, f"{host}:{free_port(host)}"
        self.variables = {
            "AWS_ENDPOINT_URL_S3": f"http://{self._address}",
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": host,
        }
        self.client = boto3.client(
            "s3",
            endpoint_url=f"http://{self._address}",
            aws_access_key_id=USER,
            aws_secret_access_key=SECRET,
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )
        self.start()
        self.client.create_bucket(Bucket=BUCKET)

    def start(self):
        settings = {"ROOT_USER": USER, "ROOT_PASSWORD": SECRET, "BROWSER": "off", "UPDATE": "off"}
        environment = {"PATH": os.environ["PATH"], "HOME": str(self._folder)}
        environment |= {f"MINIO_{name}": value for name, value in settings.items()}
        command = ["minio", "server", "--quiet", "--address", self._address, f"{self._folder}/objects"]
        self._process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while self._process.poll() is None:
            try:
                self.client.list_buckets()
                return
            except (BotoCoreError, ClientError):
                time.sleep(0.05)
        raise RuntimeError("MinIO did not start.")

    @contextmanager
    def silent(self):
        """Take connections, and answer nothing."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def objects(self, run):
        """The content of a run's objects, by their names in it."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"{run}/")
        keys = [each["Key"] for page in pages for each in page.get("Contents", ())]
        return {
            key.removeprefix(f"{run}/"): self.client.get_object(Bucket=BUCKET, Key=key)["Body"].read() for key in keys
        }

    def put(self, key, content):
        self.client.put_object(Bucket=BUCKET, Key=key, Body=content)
