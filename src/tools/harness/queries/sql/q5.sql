SELECT window_start, auction, count(*) AS bids
FROM HOP(bid, ts, INTERVAL 2 SECOND, INTERVAL 10 SECOND)
GROUP BY window_start, auction
QUALIFY rank() OVER (PARTITION BY window_start ORDER BY count(*) DESC) = 1
