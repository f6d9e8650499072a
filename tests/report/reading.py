"""Reading a rendered report as its reader would."""

import html
import io
import re
from xml.etree import ElementTree

import pandas as pd

from forecog.report import render

MARKUP = "<script>x()</script>$a^$"


def plain(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", re.sub("</?kbd>", "", markup))).split())


class Report:
    def __init__(self, content):
        self.content, self.files = content, render(content)
        self.page = self.files["report.html"].decode()

    def named(self, suffix):
        return [name for name in self.files if name.endswith(suffix)]

    def section(self, name):
        return plain(re.search(f'<section id="{name}">(.*?)</section>', self.page, re.DOTALL)[1])

    def rows(self, table):
        markup = re.search(f'<figure id="table-{table}"(.*?)</figure>', self.page, re.DOTALL)[1]
        rows = re.findall(r"<tr.*?</tr>", markup, re.DOTALL)
        return [[plain(cell) for cell in re.findall(r"<t[hd][ >].*?</t[hd]>", row, re.DOTALL)] for row in rows]

    def csv(self, file):
        return pd.read_csv(io.BytesIO(self.files[file]))

    def words_in(self, file):
        drawing = ElementTree.fromstring(self.files[file])
        return [text.text for text in drawing.iter("{http://www.w3.org/2000/svg}text")]
