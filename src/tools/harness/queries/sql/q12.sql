SELECT bidder, window_start, window_end, count(*) AS bids
FROM TUMBLE(bid, ts, INTERVAL 10 SECOND)
GROUP BY bidder, window_start, window_end
