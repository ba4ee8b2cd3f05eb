WITH sale AS (
  SELECT a.id, a.seller, a.expires, max(b.price) AS price
  FROM auction a JOIN bid b
    ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 SECOND AND b.ts <= a.expires
  GROUP BY a.ts, a.id, a.seller, a.expires
)
SELECT seller, id AS auction,
  avg(price) OVER (PARTITION BY seller ORDER BY expires, id ROWS BETWEEN 9 PRECEDING AND CURRENT ROW) AS mean_price
FROM sale
