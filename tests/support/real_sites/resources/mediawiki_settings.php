
// Appended to the LocalSettings.php that the installer writes.
$wgUseInstantCommons = $wgPingback = $wgEnableEmail = $wgAllowExternalImages = $wgAllowCopyUploads = false;
$wgJobRunRate = 0;
$wgCacheDirectory = __DIR__ . '/cache';
$wgDBerrorLog = __DIR__ . '/mediawiki.log';
$wgDebugLogGroups = array_fill_keys( [ 'exception', 'error', 'fatal' ], $wgDBerrorLog );
$wgUploadDirectory = __DIR__ . '/uploads/images';
$wgEnableUploads = $wgUsePathInfo = true;
$wgArticlePath = '/index.php/$1';
$wgUseImageMagick = false;
array_push( $wgFileExtensions, 'pdf', 'txt' );
// Core MediaWiki has no indexing delay for fresh edits; this sets the robots tag that such a delay produces.
$wgArticleRobotPolicies['Orientation 2027'] = 'noindex,nofollow';
// A page that was cached just before the upload of its picture would keep a link to the upload form.
$wgParserCacheType = CACHE_NONE;
