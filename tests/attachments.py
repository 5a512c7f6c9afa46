"""Small documents of each kind that is read."""

import base64
import io
import subprocess
import zipfile

from tests.building import multipart, part


def attachment(data, name, media_type="application/octet-stream"):
    head = f"{media_type}\nContent-Disposition: attachment; filename={name}"
    return part(base64.encodebytes(data), head, "base64")


def under(cover, *attachments, **options):
    return multipart(part(cover), *attachments, **options)


def pdf(text, link=""):
    """It has no cross-reference table, which readers rebuild."""
    words = text.split()
    lines = "".join(f"({' '.join(words[n : n + 8])}) Tj T* " for n in range(0, len(words), 8))
    content = f"BT /F1 9 Tf 11 TL 20 770 Td {lines}ET"
    objects = [
        "/Type /Catalog /Pages 2 0 R >>",
        "/Type /Pages /Count 1 /Kids [3 0 R] >>",
        "/Type /Page /Parent 2 0 R /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
        f"/Length {len(content)} >>\nstream\n{content}\nendstream",
        "/Type /Font /Subtype /Type1 /BaseFont /Courier >>",
        f"/S /URI /URI ({link}) >>",
    ]
    body = "".join(f"{n} 0 obj\n<< {each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.7\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n".encode()


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


def docx(text):
    """Word splits words between runs wherever it likes."""
    runs = "".join(f"<w:r><w:t>{text[n : n + 5]}</w:t></w:r>" for n in range(0, len(text), 5))
    return zipped("word/document.xml", f"<w:document><w:p>{runs}</w:p></w:document>")


def signed(content, folder):
    """Opaque S/MIME, by OpenSSL."""
    key = folder / "signer.pem"
    new_key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test")
    subprocess.run(
        ["openssl", "req", "-x509", *new_key, "-keyout", key, "-out", key], check=True, capture_output=True
    )
    return subprocess.check_output(["openssl", "smime", "-sign", "-nodetach", "-signer", key], input=content)
