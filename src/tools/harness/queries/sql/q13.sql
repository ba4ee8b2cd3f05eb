SELECT b.auction, b.bidder, b.price, b.ts, s.label
FROM bid b JOIN side s ON s.id = b.auction % 10000
