"""The workloads as DuckDB is asked them.

Each is written from the query's meaning, with none of the bounds that let Ringmill free its state, so agreement also
shows that those bounds change no answer.
"""

TEN_SECONDS = "time_bucket(INTERVAL 10 SECOND, ts)"
VALID_BIDS = "auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires"
SALES = f"SELECT a.id, a.seller, a.category, a.expires, max(b.price) AS price FROM {VALID_BIDS} GROUP BY ALL"
DAY = "ts::DATE::VARCHAR"
MINUTE = "left(ts::TIME::VARCHAR, 5)"
BANDS = {"": "true", "low_": "price < 1e4", "middle_": "price >= 1e4 AND price < 1e6", "high_": "price >= 1e6"}


def by_band(name: str, counted: str, distinct: str = "") -> str:
    return ", ".join(
        f"count({distinct} CASE WHEN {test} THEN {counted} END) AS {band}{name}" for band, test in BANDS.items()
    )


BIDS = by_band("bids", "1")
ACTIVITY = f"{BIDS}, {by_band('bidders', 'bidder', 'DISTINCT')}, {by_band('auctions', 'auction', 'DISTINCT')}"

NEXMARK = {
    "q0": "SELECT auction, bidder, price, ts, extra FROM bid",
    "q1": "SELECT auction, bidder, 0.908 * price AS euros, ts, extra FROM bid",
    "q2": "SELECT auction, price FROM bid WHERE mod(auction, 123) = 0",
    "q3": """
        SELECT name, city, state, a.id AS auction FROM auction a, person p
        WHERE seller = p.id AND category = 10 AND (state = 'or' OR state = 'id' OR state = 'ca')""",
    "q4": f"SELECT category, avg(price) AS mean_price FROM ({SALES}) GROUP BY category",
    "q5": """
        WITH counted AS (
          SELECT time_bucket(INTERVAL 2 SECOND, ts) - to_seconds(back) AS window_start, auction, count(*) AS bids
          FROM bid, range(0, 10, 2) AS steps(back) GROUP BY ALL)
        FROM counted WHERE (window_start, bids) IN (SELECT window_start, max(bids) FROM counted GROUP BY ALL)""",
    "q6": f"""
        SELECT seller, id AS auction,
          avg(price) OVER (PARTITION BY seller ORDER BY expires, id ROWS 9 PRECEDING) AS mean_price
        FROM ({SALES})""",
    "q7": f"""
        SELECT auction, bidder, price, ts, extra FROM bid
        WHERE ({TEN_SECONDS}, price) IN (SELECT {TEN_SECONDS}, max(price) FROM bid GROUP BY ALL)""",
    "q8": f"""
        SELECT {TEN_SECONDS} AS window_start, id, name FROM person
        WHERE ({TEN_SECONDS}, id) IN (SELECT {TEN_SECONDS}, seller FROM auction)""",
    "q9": f"""
        SELECT DISTINCT ON (a.id) a.id, item, description, initial_bid, reserve, a.ts, expires, seller, category,
          a.extra, bidder, price, b.ts AS bid_ts, b.extra AS bid_extra
        FROM {VALID_BIDS} ORDER BY price DESC, b.ts, b.extra""",
    "q10": f"SELECT auction, bidder, price, ts, extra, {DAY} AS bid_day, {MINUTE} AS bid_minute FROM bid",
    "q11": """
        WITH marked AS (
          SELECT bidder, ts, ts - lag(ts) OVER (PARTITION BY bidder ORDER BY ts) >= INTERVAL 10 SECOND AS begins
          FROM bid
        ), numbered AS (
          SELECT *, count(*) FILTER (begins) OVER (PARTITION BY bidder ORDER BY ts) AS session FROM marked)
        SELECT bidder, min(ts) AS window_start, max(ts) + INTERVAL 10 SECOND AS window_end, count(*) AS bids
        FROM numbered GROUP BY bidder, session""",
    "q12": f"""
        SELECT bidder, {TEN_SECONDS} AS window_start, window_start + INTERVAL 10 SECOND AS window_end, count(*) AS bids
        FROM bid GROUP BY ALL""",
    "q13": "SELECT auction, bidder, price, ts, label FROM bid, side WHERE mod(auction, 10000) = id",
    "q14": """
        SELECT auction, bidder, 0.908 * price AS euros,
          CASE WHEN hour(ts) <= 6 OR hour(ts) >= 20 THEN 'night' WHEN hour(ts) >= 8 AND hour(ts) <= 18 THEN 'day'
            ELSE 'twilight' END AS time_of_day,
          ts, extra, len(string_split(extra, 'c')) - 1 AS letters_c
        FROM bid WHERE euros > 1000000 AND euros < 50000000""",
    "q15": f"SELECT {DAY} AS bid_day, {ACTIVITY} FROM bid GROUP BY ALL",
    "q16": f"SELECT channel, {DAY} AS bid_day, max({MINUTE}) AS last_minute, {ACTIVITY} FROM bid GROUP BY ALL",
    "q17": f"""
        SELECT auction, {DAY} AS bid_day, {BIDS},
          min(price) AS lowest, max(price) AS highest, avg(price) AS mean_price, sum(price)::BIGINT AS total
        FROM bid GROUP BY ALL""",
    "q18": """
        SELECT DISTINCT ON (bidder, auction) auction, bidder, price, channel, url, ts, extra
        FROM bid ORDER BY ts DESC, extra""",
    "q19": """
        FROM (
          SELECT auction, bidder, price, channel, url, ts, extra,
            row_number() OVER (PARTITION BY auction ORDER BY price DESC, extra) AS place
          FROM bid)
        WHERE place <= 10""",
    "q20": """
        SELECT auction, bidder, price, channel, url, b.ts, b.extra,
          item, description, initial_bid, reserve, a.ts AS auction_ts, expires, seller, category,
          a.extra AS auction_extra
        FROM bid b JOIN auction a ON auction = id WHERE category = 10""",
    "q21": """
        SELECT auction, bidder, price, channel,
          coalesce((list_position(['apple', 'google', 'facebook', 'baidu'], lower(channel)) - 1)::VARCHAR,
            nullif(regexp_extract(url, '(&|^)channel_id=([^&]*)', 2), '')) AS channel_id
        FROM bid WHERE channel_id IS NOT NULL""",
    "q22": """
        SELECT auction, bidder, price, channel, parts[4] AS folder1, parts[5] AS folder2, parts[6] AS folder3
        FROM (SELECT *, string_split(url, '/') AS parts FROM bid)""",
}

SABER = {
    "sg3": """
        WITH seconds AS (
          SELECT date_trunc('second', ts) AS begins, plug, household, house, sum(value) AS total, count(*) AS readings
          FROM plugs GROUP BY ALL
        ), each_plug AS (
          SELECT begins + to_seconds(ahead) AS window_end, plug, household, house,
            sum(total) AS total, sum(readings) AS readings
          FROM seconds, range(1, 3601) AS steps(ahead) GROUP BY ALL
        ), all_plugs AS (
          SELECT window_end, sum(total) / sum(readings) AS mean_load FROM each_plug GROUP BY ALL)
        SELECT window_end, house, count(*) AS outliers FROM each_plug JOIN all_plugs USING (window_end)
        WHERE total / readings > mean_load GROUP BY ALL""",
    # As in SABER, the vehicles of the last 30 s are joined with the latest report of each.
    "lrb2": """
        WITH active AS (
          SELECT DISTINCT date_trunc('second', ts) + to_seconds(ahead) AS window_end, vehicle
          FROM reports, range(1, 31) AS steps(ahead))
        SELECT window_end, a.vehicle, ts AS reported, speed, highway, lane, direction, position // 5280 AS segment
        FROM active a ASOF JOIN reports r ON a.vehicle = r.vehicle AND window_end > ts""",
}
