WITH sale AS (
  SELECT a.category, max(b.price) AS price
  FROM auction a JOIN bid b
    ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 SECOND AND b.ts <= a.expires
  GROUP BY a.ts, a.id, a.category
)
SELECT category, avg(price) AS mean_price FROM sale GROUP BY category
