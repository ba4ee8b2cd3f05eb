SELECT auction, bidder, price, channel, url, ts, extra,
  row_number() OVER (PARTITION BY auction ORDER BY price DESC, extra) AS place
FROM bid
QUALIFY place <= 10
