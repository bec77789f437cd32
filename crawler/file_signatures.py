"""The leading bytes that identify binary file types, shared by the downloader and the readers."""

import re

#: The file types that contain no extractable text.
MEDIA_FILE_TYPES = frozenset({"media"})

_SIGNATURES = re.compile(
    rb"""(?:\xef\xbb\xbf|\s)*+
        (?: (?P<zip> PK\x03\x04 | PK\x05\x06 | PK\x07\x08 ) | (?P<ole> \xd0\xcf\x11\xe0 )
          | (?P<rtf> \{\\rtf ) )
    | (?P<gzip> \x1f\x8b\x08 ) | (?P<bzip2> BZh[1-9]1AY&SY ) | (?P<xz> \xfd7zXZ\0 )
    | (?P<tar> .{257} ustar (?:\0|\ \ \0) )
    | (?P<rar> Rar!\x1a\x07 ) | (?P<sevenzip> 7z\xbc\xaf\x27\x1c ) | (?P<egg> EGGA\0 | ALZ\x01 )
    | (?P<sqlite> SQLite\ format\ 3\0 )
    | (?P<hwp3> HWP\ Document\ File\ V )
    | (?P<drm> .\ DRMONE | SCDSA00 | <!--\ INCOPS | <\#\#\ NASCA\ DRM )
    | (?P<image> \x89PNG | \xff\xd8\xff | GIF8[79]a | II\*\0 | MM\0\* | BM.{4}\0{4} | RIFF.{4}WEBP
        | \0\0\x01\0[^\0]\0 | \0.{3}ftyp(?:avif|hei[cx]|mif1) | 8BPS\0 | \0\0\0\x0cjP | AT&TFORM
        | \xd7\xcd\xc6\x9a | \x01\0\0\0.{36}\ EMF )
    | (?P<media> \0.{3}(?:ftyp|moov) | RIFF.{4}(?:WAVE|AVI) | ID3[\x02-\x04] | \xff[\xfb\xf3\xf2\xf1] | OggS\0
        | fLaC[\0\x80] | \x1aE\xdf\xa3 | FLV\x01 | 0&\xb2u | \0\0\x01[\xb3\xba] | \.RMF\0 | [CFZ]WS[\x01-\x08]
        | wOF[F2] | OTTO\0 | ttcf\0 | \0\x01\0\0\0 )
    | (?P<pdf> (?:.{0,1024}?[\r\n] | \xef\xbb\xbf)? [\ \t\0]* %PDF-\d )""",
    re.X | re.S,
)
#: The signatures that identify a file at any offset, because they are long or do not occur in text.
DISTINCTIVE_SIGNATURE = re.compile(
    rb"""PK\x03\x04 | \xd0\xcf\x11\xe0\xa1\xb1 | \x1f\x8b\x08[\0-\x1f] | BZh[1-9]1AY&SY | \xfd7zXZ\0
    | Rar!\x1a\x07 | 7z\xbc\xaf\x27\x1c | SQLite\ format\ 3\0 | HWP\ Document\ File\ V[\d.]+\ \x1a
    | \x89PNG\r\n | \xff\xd8\xff[\xdb\xe0-\xef] | GIF8[79]a(?:.[\0-\x08]){2}
    | %PDF-\d(?=.{0,1024}?\d\ \d+\ obj\s*<<)""",
    re.X | re.S,
)


def match_signature(head: bytes) -> str | None:
    """Return the file type whose signature `head` starts with, such as "pdf" or "image", or None."""
    match = _SIGNATURES.match(head)
    return match.lastgroup if match else None
