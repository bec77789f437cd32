<?php
// Saves the edits and uploads given as JSON on standard input.
require getenv( 'MW_INSTALL_PATH' ) . '/maintenance/Maintenance.php';

class SaveContent extends Maintenance {
	public function execute() {
		$input = json_decode( stream_get_contents( STDIN ), true );
		$services = MediaWiki\MediaWikiServices::getInstance();
		$user = User::newFromName( 'Admin' );
		foreach ( $input['edits'] as [ $name, $text ] ) {
			$page = $services->getWikiPageFactory()->newFromTitle( Title::newFromText( $name ) );
			$this->checkStatus( $page->doUserEditContent( new WikitextContent( $text ), $user, 'Update' ) );
		}
		foreach ( $input['uploads'] as [ $path, $text ] ) {
			$file = $services->getRepoGroup()->getLocalRepo()->newFile( basename( $path ) );
			$this->checkStatus( $file->upload( $path, 'Upload', $text, 0, false, false, $user ) );
		}
		$services->getWatchlistManager()->addWatch( $user, Title::newMainPage() );
		// Expires all other changes: the feed of recent changes links to a diff that shows each whole page.
		if ( empty( $input['keeps_changes'] ) ) {
			$this->getDB( DB_PRIMARY )->delete( 'recentchanges', [ "rc_title != 'Orientation_2027'" ] );
		}
	}

	private function checkStatus( $status ) {
		if ( !$status->isOK() ) {
			$this->fatalError( (string)$status );
		}
		DeferredUpdates::doUpdates();
	}
}

$maintClass = SaveContent::class;
require RUN_MAINTENANCE_IF_MAIN;
