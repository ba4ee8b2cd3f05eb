SELECT a.id, a.item, a.description, a.initial_bid, a.reserve, a.ts, a.expires, a.seller, a.category, a.extra,
  b.bidder, b.price, b.ts AS bid_ts, b.extra AS bid_extra
FROM auction a JOIN bid b
  ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 SECOND AND b.ts <= a.expires
QUALIFY row_number() OVER (PARTITION BY a.ts, a.id ORDER BY b.price DESC, b.ts, b.extra) = 1
