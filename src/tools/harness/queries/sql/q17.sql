SELECT auction, strftime(window_start, '%Y-%m-%d') AS bid_day,
  count(*) AS bids,
  count(*) FILTER (WHERE price < 10000) AS low_bids,
  count(*) FILTER (WHERE price BETWEEN 10000 AND 999999) AS middle_bids,
  count(*) FILTER (WHERE price >= 1000000) AS high_bids,
  min(price) AS lowest, max(price) AS highest, avg(price) AS mean_price, sum(price) AS total
FROM TUMBLE(bid, ts, INTERVAL 1 DAY)
GROUP BY window_start, auction
