"""Runs a command beside a CloudWatch on loopback, and prints the requests that it got as JSON."""

import gzip
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

requests = []


class CloudWatch(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
        region = self.headers["Authorization"].split("/")[2]
        requests.append({"Action": self.headers["X-Amz-Target"].rpartition(".")[2], "Region": region, **request})
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), CloudWatch)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sealed = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    status = subprocess.run(sys.argv[1:], env=os.environ | sealed, stdout=sys.stderr).returncode
    print(json.dumps(requests))
    sys.exit(status)
