"""The benchmark's chart, as SVG."""

LEFT, WIDTH, ROW, TOP = 215, 400, 28, 62
GATEWAY, REDIS = "#2563c9", "#e0a040"


def _text(x, y, text, anchor="start"):
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{text}</text>'


def _box(x, y, width, colour, height=18):
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def bars(rows):
    """Each row has a name, and the microseconds of the gateway and of Redis."""
    scale = WIDTH / max(gateway + redis for _, gateway, redis in rows)
    height = TOP + ROW * len(rows) + 8
    parts = [_box(0, 0, 720, "#fff", height), _text(LEFT, 22, "CPU time for each request, in µs")]
    for x, colour, name in ((LEFT, GATEWAY, "gateway"), (LEFT + 100, REDIS, "Redis")):
        parts += [_box(x, 35, 12, colour, 12), _text(x + 18, 46, name)]
    for number, (name, gateway, redis) in enumerate(rows):
        y, figure = TOP + ROW * number, f"{gateway:.1f}" + (f" + {redis:.1f}" if redis else "")
        parts += [_text(LEFT - 10, y + 14, name, "end"), _box(LEFT, y, gateway * scale, GATEWAY)]
        parts.append(_box(LEFT + gateway * scale, y, redis * scale, REDIS))
        parts.append(_text(LEFT + (gateway + redis) * scale + 8, y + 14, figure))
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}"'
    return "\n".join([head + ' font-family="sans-serif" font-size="13">', *parts, "</svg>\n"])
