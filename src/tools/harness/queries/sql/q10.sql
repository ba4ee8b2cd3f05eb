SELECT auction, bidder, price, ts, extra, strftime(ts, '%Y-%m-%d') AS bid_day, strftime(ts, '%H:%M') AS bid_minute
FROM bid
