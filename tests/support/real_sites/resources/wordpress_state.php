<?php
// Prints every table's rows as JSON, without the options that WordPress caches when a page is viewed.
$database = new mysqli( 'localhost', 'wordpress', '', 'wordpress', 0, getenv( 'DATABASE_SOCKET' ) );
$database->set_charset( 'utf8mb4' );
$tables = [];
foreach ( $database->query( 'SHOW TABLES' )->fetch_all() as [ $name ] ) {
	$condition = $name === 'wp_options' ? "WHERE option_name NOT RLIKE '_transient_|^category_children$'" : '';
	$tables[$name] = $database->query( "SELECT * FROM $name $condition ORDER BY 1, 2" )->fetch_all();
}
echo json_encode( $tables );
