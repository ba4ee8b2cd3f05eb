SELECT auction, bidder, price, ts, extra
FROM TUMBLE(bid, ts, INTERVAL 10 SECOND)
QUALIFY rank() OVER (PARTITION BY window_start ORDER BY price DESC) = 1
