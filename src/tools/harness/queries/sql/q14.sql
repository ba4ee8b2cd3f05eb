SELECT auction, bidder, price * 0.908 AS euros,
  CASE WHEN hour(ts) BETWEEN 8 AND 18 THEN 'day' WHEN hour(ts) IN (7, 19) THEN 'twilight' ELSE 'night' END AS time_of_day,
  ts, extra, length(extra) - length(replace(extra, 'c', '')) AS letters_c
FROM bid
WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000
