<?php
// Installs WordPress, and saves the posts, comments and attachments given as JSON on standard input.
define( 'WP_INSTALLING', true );
$input = json_decode( stream_get_contents( STDIN ), true );
$_SERVER['HTTP_HOST'] = substr( getenv( 'SITE_URL' ), strlen( 'http://' ) );
require $argv[1] . '/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

wp_install( 'Student affairs', 'admin', 'admin@example.edu', true, '', wp_generate_password() );
wp_set_current_user( 1 );
// The sample content links to outside hosts.
wp_delete_post( 1, true );
wp_delete_post( 2, true );
update_option( 'ping_sites', '' );
$wp_rewrite->set_permalink_structure( '/%postname%/' );
create_initial_taxonomies();
foreach ( $input['posts'] as $fields ) {
	$post_id = wp_insert_post( $fields + [ 'post_status' => 'publish' ] ) ?: exit( 1 );
	if ( isset( $fields['comment'] ) ) {
		wp_insert_comment(
			[ 'comment_post_ID' => $post_id, 'comment_author' => 'Student', 'comment_content' => $fields['comment'] ]
		);
	}
}
foreach ( $input['attachments'] as $name ) {
	$fields = [ 'post_title' => $name, 'post_mime_type' => wp_check_filetype( $name )['type'] ];
	wp_insert_attachment( $fields, WP_CONTENT_DIR . "/uploads/$name" ) ?: exit( 1 );
}
flush_rewrite_rules( false );
