<?php
define( 'DB_NAME', 'wordpress' );
define( 'DB_USER', 'wordpress' );
define( 'DB_PASSWORD', '' );
define( 'DB_HOST', 'localhost:' . getenv( 'DATABASE_SOCKET' ) );
define( 'DB_CHARSET', 'utf8mb4' );
define( 'WP_HOME', getenv( 'SITE_URL' ) );
define( 'WP_SITEURL', WP_HOME );
define( 'WP_HTTP_BLOCK_EXTERNAL', true );
define( 'DISABLE_WP_CRON', true );
define( 'AUTOMATIC_UPDATER_DISABLED', true );
$table_prefix = 'wp_';

require_once ABSPATH . 'wp-includes/plugin.php';
add_filter( 'pre_http_request', fn() => new WP_Error( 'blocked', 'HTTP requests are disabled.' ) );
add_filter( 'pre_wp_mail', fn() => false );
add_filter( 'pre_option_show_avatars', fn() => 0 );
add_filter( 'pre_option_default_pingback_flag', fn() => 0 );
add_filter( 'pings_open', fn() => false );
add_filter( 'wp_resource_hints', fn() => [] );
add_action( 'plugins_loaded', function () {
	remove_action( 'wp_head', 'print_emoji_detection_script', 7 );
	remove_action( 'embed_head', 'print_emoji_detection_script' );
	remove_action( 'init', 'wp_schedule_update_checks' );
} );

require_once ABSPATH . 'wp-settings.php';
