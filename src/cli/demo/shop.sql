CREATE TABLE products (
    id    INT UNSIGNED PRIMARY KEY,
    name  VARCHAR(100) NOT NULL,
    price DECIMAL(8, 2) NOT NULL
);

-- Products 1 to 1000.
INSERT INTO products
WITH RECURSIVE digit (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM digit WHERE n < 9)
SELECT
    1 + kind.n + 10 * colour.n + 100 * size.n,
    CONCAT(
        ELT(1 + colour.n, 'Yellow', 'Red', 'Blue', 'Green', 'Orange',
                          'Black', 'White', 'Grey', 'Teal', 'Navy'),
        ' ',
        ELT(1 + kind.n, 'raincoat', 'umbrella', 'sandbag', 'bucket', 'canoe',
                        'paddle', 'life vest', 'rain hat', 'pump', 'tarpaulin')
    ),
    19.95 + 7 * kind.n + colour.n + 3 * size.n
FROM digit AS kind, digit AS colour, digit AS size;
